:- module(crewlog_oracle,
          [ best/2                      % ?Score, :Goal
          ]).
:- use_module(library(lists), [member/2]).
:- use_module('../bridge', [refuse/2]).

/** <module> Ranking. The scores come from Python: count/2, score/2 and fiber/2.
*/

:- meta_predicate best(?, 0).

signature(best(_, 0), "The solutions of a goal, highest first argument first.").

%!  best(?Score, :Goal) is nondet.
%
%   Solutions that tie keep their order.

best(Score, Goal) :-
    term_variables(Goal, Variables),
    findall(Score-Variables, ( Goal, scored(Score) ), Solutions),
    sort(1, @>=, Solutions, Ranked),
    member(Score-Variables, Ranked).

scored(Score) :-
    (   nonvar(Score)
    ->  true
    ;   refuse("the goal of best/2 must bind its first argument", [])
    ).
