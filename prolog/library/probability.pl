:- module(crewlog_probability,
          [ attempt/2, attempt/3,
            likely/1,
            select_uniform/4, select_weighted/4, select_weighted/5,
            prob/2, prob/3,
            likeliest/3,
            '$choice'/3
          ]).
:- use_module(library(lists), [append/3, member/2]).
:- use_module('../catalogue', [in_kb/1]).
:- autoload('../grounding', [ground_goal/2, ground_program/5]).

/** <module> Uncertain facts, and the probability of a goal that rests on them

The clauses of the uncertain facts here are what an ordinary query meets.
grounding.pl gives them their meaning under prob/2.
*/

:- meta_predicate prob(^, -), prob(^, 0, -), likeliest(0, -, -).

signature(attempt(robot, process), "True with the learned chance of success. Ask it with prob.").
signature(attempt(robot, process, _), "The same in a context, such as [place=ramp, case=j7, try=2].").
signature(likely('$atom'), "True if reported, and else with the oracle's probability. Ask with prob.").
signature(select_uniform(_, _, _, _), "A named draw from a list: its item, and the rest. Ask with prob.").
signature(select_weighted(_, _, _, _), "The same from a list of (Weight, Item).").
signature(select_weighted(_, _, _, _, _), "The same from a list of weights and one of items.").
signature(prob(0, _), "Each answer of a goal with its exact probability, likeliest first.").
signature(prob(0, 0, _), "The same, given that a second goal holds.").
signature(likeliest(0, _, _), "The most probable values of the facts that a goal rests on.").

attempt(Robot, Process) :-
    throw('$uncertain'(attempt(Robot, Process))).

attempt(Robot, Process, Context) :-
    throw('$uncertain'(attempt(Robot, Process, Context))).

likely(Atom) :-
    throw('$uncertain'(likely(Atom))).

select_uniform(Id, Items, Item, Rest) :-
    throw('$uncertain'(select_uniform(Id, Items, Item, Rest))).

select_weighted(Id, Pairs, Item, Rest) :-
    throw('$uncertain'(select_weighted(Id, Pairs, Item, Rest))).

select_weighted(Id, Weights, Items, Item, Rest) :-
    throw('$uncertain'(select_weighted(Id, Weights, Items, Item, Rest))).

%!  '$choice'(+Id, +Index, +Variables)
%
%   The last goal of each clause that a probabilistic clause becomes.

'$choice'(Id, Index, Variables) :-
    in_kb('$alternatives'(Id, Variables, _, Heads)),
    Position is Index + 1,
    Term =.. [heads|Heads],
    arg(Position, Term, Head),
    throw('$uncertain'(Head)).

%!  prob(:Goal, -Probability) is nondet.
%!  prob(:Goal, :Given, -Probability) is nondet.
%
%   As with bagof/3, Variable^Goal asks whether Goal holds for any value of Variable.

prob(Goal, Probability) :-
    prob(Goal, true, Probability).

prob(Quantified, Given, Probability) :-
    unquantified(Quantified, Goal, Bound),
    term_variables(Bound, Hidden),
    term_variables(Hidden-Goal, Variables),
    append(Hidden, Free, Variables),
    ground_program(Free, Goal, Given, Answers, Program),
    answer_probabilities(Program, Ranking),
    Numbered =.. [answers|Answers],
    member([Position, Probability], Ranking),
    arg(Position, Numbered, Free).

unquantified(Quantified, Goal, Bound) :-
    strip_module(Quantified, Module, Plain),
    (   subsumes_term(_^_, Plain)
    ->  Plain = Variable^Inner,
        Bound = [Variable|Others],
        unquantified(Module:Inner, Goal, Others)
    ;   Goal-Bound = (Module:Plain)-[]
    ).

%!  likeliest(:Given, -Facts, -Probability) is det.
%
%   Facts has Fact or \+ Fact for each fact that Given and the evidence rest on.

likeliest(Given, Facts, Probability) :-
    ground_goal(Given, Program),
    likeliest_world(Program, Facts, Probability).
