:- module(crewlog_inspection,
          [ why/2,                      % :Goal, -Proof
            listing/0,
            listing/1,                  % +Predicate
            time/1                      % :Goal
          ]).
:- use_module(library(lists), [list_to_set/2, member/2]).
:- use_module('../bridge', [python/2, refuse/2]).
:- use_module('../catalogue', [current_kb/1, kb_predicate/5]).
:- autoload('../proofs', [proof/2]).

/** <module> Looking into a KB: a goal's proofs and its time, and the clauses
*/

:- meta_predicate why(0, -), time(0).

signature(why(0, _), "Each proof of a goal, down to the file and line of its facts.").
signature(listing, "Write the KB's rules and told facts.").
signature(listing(_), "Write the clauses of Name or Name/Arity.").
signature(time(0), "Call a goal, and say on standard error what each answer took.").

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

%!  listing is det.
%!  listing(+Predicate) is det.
%
%   Rules are shown as they were written.

listing :-
    current_kb(KB),
    forall(( kb_predicate(KB, Name, Arity, Kind, _), memberchk(Kind, [own, state]) ),
           list(Kind, KB, Name/Arity)).

listing(Predicate) :-
    current_kb(KB),
    (   Predicate = Name/Arity
    ->  true
    ;   Predicate = Name//Given
    ->  Arity is Given + 2
    ;   Name = Predicate
    ),
    findall(Kind-(Name/Arity), ( atom(Name), kb_predicate(KB, Name, Arity, Kind, _) ), Found),
    (   Found == []
    ->  refuse("the KB has no predicate ~W", [Predicate, [quoted(true), max_depth(5)]])
    ;   forall(member(Kind-Indicator, Found), list(Kind, KB, Indicator))
    ).

list(library, _, Indicator) :-
    !,
    format("% ~q is built in.~n~n", [Indicator]).
list(evidence, KB, Name/Arity) :-
    !,
    functor(Fact, Name, Arity),
    forall(KB:Fact, format("~W.~n", [Fact, [quoted(true), spacing(next_argument)]])),
    nl.
list(_, KB, Name/Arity) :-
    functor(Head, Name, Arity),
    findall(Id, ( nth_clause(KB:Head, _, Reference), KB:'$origin'(Id, Reference) ), Found),
    list_to_set(Found, Ids),           % An annotated disjunction has a clause for each head.
    (   Ids == []
    ->  true
    ;   python(texts(Ids), Texts),
        forall(member(Text, Texts), writeln(Text)),
        nl
    ).

%!  time(:Goal) is nondet.

time(Goal) :-
    usage(Start),
    Since = since(Start),
    (   call_cleanup(Goal, Last = true),
        report(Since),
        (   Last == true
        ->  !
        ;   ( true ; usage(Again), nb_setarg(1, Since, Again), fail )
        )
    ;   report(Since),
        fail
    ).

usage(Inferences-Time) :-
    statistics(inferences, Inferences),
    get_time(Time).

report(since(Inferences0-Time0)) :-
    usage(Inferences-Time),
    Count is Inferences - Inferences0,
    Seconds is Time - Time0,
    format(user_error, "% ~D inferences in ~3f seconds~n", [Count, Seconds]).
