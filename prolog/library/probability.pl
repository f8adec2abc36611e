:- module(crewlog_probability,
          [ prob/2, prob/3,
            subquery/2, subquery/3,
            writenl/1,
            likeliest/3,
            plan/2, plan/3,
            '$choice'/3
          ]).
:- use_module(library(lists), [member/2, nth0/3]).
:- use_module('../catalogue', [free_variables/3, in_kb/1]).
:- autoload(library(apply), [foldl/4]).
:- autoload(library(error), [must_be/2]).
:- autoload('../grounding', [ground_program/3]).
:- autoload('../guard', [checked/1]).

/** <module> Uncertain facts, and the probability and the plan of a goal that rests on them

grounding.pl gives the uncertain facts their meaning.
*/

:- meta_predicate prob(^, -), prob(^, 0, -), subquery(0, -), subquery(0, -, +),
                  likeliest(0, -, -), plan(0, -), plan(0, +, -).

uncertain(attempt(robot, process), "True with the learned chance of success. Ask it with prob.").
uncertain(attempt(robot, process, _), "The same in a context, such as [place=ramp, case=j7, try=2].").
uncertain(likely('$atom'), "True if reported, and else with the oracle's probability. Ask with prob.").
uncertain(select_uniform(_, _, _, _), "A named draw from a list: its item, and the rest. Ask with prob.").
uncertain(select_weighted(_, _, _, _), "The same from a list of (Weight, Item).").
uncertain(select_weighted(_, _, _, _, _), "The same from a list of weights and one of items.").

signature(prob(0, _), "Each answer of a goal with its exact probability, likeliest first.").
signature(prob(0, 0, _), "The same, given that a second goal holds.").
signature(subquery(0, _), "ProbLog's: as prob/2, but the KB's evidence does not count.").
signature(subquery(0, _, _), "The same, given that each of a list of goals holds.").
signature(likeliest(0, _, _), "The most probable values of the facts that a goal rests on.").
signature(plan(0, _), "The best plan for a goal, as a list with chance=, seconds=, next= and tree=.").
signature(plan(0, +[_], _), "As plan/2, given options such as [deadline=600, after=[failed]].").

%!  '$choice'(+Id, +Index, +Variables)
%
%   The last goal of each clause that a probabilistic clause becomes.

'$choice'(Id, Index, Variables) :-
    in_kb('$alternatives'(Id, Variables, _, Heads)),
    nth0(Index, Heads, Head),
    throw('$uncertain'(Head)).

%!  prob(:Goal, -Probability) is nondet.
%!  prob(:Goal, :Given, -Probability) is nondet.
%
%   As with bagof/3, Variable^Goal asks whether Goal holds for any value of Variable.

prob(Goal, Probability) :-
    prob(Goal, true, Probability).

prob(Quantified, Given, Probability) :-
    unquantified(Quantified, Goal, Bound),
    free_variables(Goal, Bound, Free),
    ranked(goal(Free, Goal, Given), Free, Probability).

ranked(Question, Answer, Probability) :-
    ground_program(Question, Answers, Program),
    answer_probabilities(Program, Ranking),
    Numbered =.. [answers|Answers],
    member([Position, Probability], Ranking),
    arg(Position, Numbered, Answer).

unquantified(Quantified, Goal, Bound) :-
    strip_module(Quantified, Module, Plain),
    (   subsumes_term(_^_, Plain)
    ->  Plain = Variable^Inner,
        Bound = [Variable|Others],
        unquantified(Module:Inner, Goal, Others)
    ;   Goal-Bound = (Module:Plain)-[]
    ).

%!  subquery(:Goal, -Probability) is nondet.
%!  subquery(:Goal, -Probability, +Given:list) is nondet.
%!  writenl(+Term) is det.

subquery(Goal, Probability) :-
    subquery(Goal, Probability, []).

subquery(Goal, Probability, Given) :-
    must_be(list, Given),
    foldl(and_checked, Given, true, All),
    term_variables(Goal, Free),
    ranked(without_evidence(Free, Goal, All), Free, Probability).

and_checked(Goal, Goals, (Goals, crewlog_guard:checked(Goal))).

writenl(Term) :-
    checked(format("~w~n", [Term])).

%!  likeliest(:Given, -Facts, -Probability) is det.
%
%   Facts has Fact or \+ Fact for each fact that Given and the evidence rest on.

likeliest(Given, Facts, Probability) :-
    ground_program(goal([], Given, true), _, Program),
    likeliest_world(Program, Facts, Probability).

%!  plan(:Goal, -Plan) is det.
%!  plan(:Goal, +Options, -Plan) is det.
%
%   Options and Plan are lists of Key=Value. Goal is left as it is: the plan
%   makes it true for some values of its variables.

plan(Goal, Plan) :-
    plan(Goal, [], Plan).

plan(Goal, Options, Plan) :-
    ground_program(goal([], Goal, true), _, Program),
    mission_plan(Program, Options, Found),
    Plan = Found.
