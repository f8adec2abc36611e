:- module(crewlog_why,
          [ why/2,                      % :Goal, -Proof
            '$why'/2
          ]).
:- autoload('../proofs', [proof/2]).

/** <module> Proofs, down to the file and line of each fact
*/

:- meta_predicate why(0, -), '$why'(0, -).

signature(why(0, _), "Each proof of a goal, down to the file and line of its facts.").
signature('$why'(0, _), "").

%!  why(:Goal, -Proof) is nondet.
%
%   Proof is a list of steps:
%
%     - reported(Atom, Count, Places), for evidence
%     - fact(Fact, Place) and rule(Head, Place, Steps)
%     - scored(Goal, Steps), for a number that rests on the atom's own reports
%     - predicted(Goal, Steps), for one that rests on other atoms' reports
%     - reason(Text), among the steps of a chance, for what else moved it
%     - gathered(Goal, Steps), for findall/3 or a class, and what it rests on
%     - not(Goal), for what could not be proved
%     - computed(Goal), for the rest
%
%   A place is File:Line.

why(Goal, Proof) :-
    proof(Goal, Proof).

%   The same under a name that no KB can take.

'$why'(Goal, Proof) :-
    proof(Goal, Proof).
