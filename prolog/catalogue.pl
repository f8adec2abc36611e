:- module(crewlog_catalogue,
          [ declared/5,                 % ?Name, ?Arity, ?Kind, ?Sorts, ?Help
            kb_predicate/5,             % +KB, ?Name, ?Arity, -Kind, -Sorts
            define/2,                   % +KB, +Indicator
            claim/2,                    % +Module, +Indicator
            note_grounding/3,           % +KB, +Head, +How
            written_clause/4,           % +KB, +Head, ?Body, -Reference
            noted_once/2,               % +KB, +Setting
            told_fact/1,                % +Fact
            current_kb/1,               % -KB
            in_kb/1,                    % +Goal
            free_variables/3,           % +Term, +Bound, -Free
            forget_replies/1            % +KB
          ]).
:- set_module(base(system)).
:- use_module(library(lists), [append/3, member/2]).
:- use_module(bridge).

/** <module> The predicates of a KB, and those that every KB has

The latter live in the module crewlog_library, which KBs and the files of library/
inherit from. It holds the exports of those files, the predicates that Python
computes, stand-ins that pass evidence and state on to the current KB, and
stand-ins that stop an ordinary query at an uncertain fact.

A KB may define any of them. Its goals and rules then get its own, and the
libraries go on calling theirs. So a predicate can be added here
without changing what an existing KB means.
*/

:- set_module(crewlog_library:base(system)).
:- crewlog_library:use_module(reader, [op(_, _, _)]).
:- dynamic declared/5, crewlog_library:'$own'/3, crewlog_library:'$relation'/3.

%!  declared(?Name, ?Arity, ?Kind, ?Sorts, ?Help) is nondet.
%
%   Kind is `state` if users may define the predicate, and else `library`.

%!  kb_predicate(+KB, ?Name, ?Arity, -Kind, -Sorts) is nondet.
%
%   As declared/5, with the KB's `evidence` relations and its `own` predicates,
%   which hide those of the same name and arity.

kb_predicate(KB, Name, Arity, own, Sorts) :-
    KB:'$own'(Name, Arity, Sorts).
kb_predicate(KB, Name, Arity, evidence, Sorts) :-
    KB:'$relation'(Name, Arity, Sorts).
kb_predicate(KB, Name, Arity, Kind, Sorts) :-
    declared(Name, Arity, Kind, Sorts, _),
    \+ KB:'$own'(Name, Arity, _),
    \+ KB:'$relation'(Name, Arity, _).

%!  define(+KB, +Indicator) is det.
%
%   Make the predicate one that KB can be given clauses of, or refuse.

define(KB, Name/Arity) :-
    (   kb_predicate(KB, Name, Arity, Kind, _),
        Kind \== library
    ->  definable(Kind, Name/Arity)
    ;   claim(KB, Name/Arity),
        length(Sorts, Arity),
        assertz(KB:'$own'(Name, Arity, Sorts))
    ).

definable(own, _).
definable(state, _).
definable(evidence, Indicator) :-
    refuse("~q is evidence: it takes plain facts and no rules or variables", [Indicator]).

%!  claim(+Module, +Indicator) is det.
%
%   Everyday words such as ground/1 and open/3 are Prolog's, but a team may have them.

claim(Module, Name/Arity) :-
    functor(Head, Name, Arity),
    (   is_syntax(Head)
    ->  refuse("~q is part of Prolog and cannot be redefined", [Name/Arity])
    ;   current_predicate(system:Name/Arity)
    ->  Module:redefine_system_predicate(Head)
    ;   true
    ),
    dynamic(Module:Name/Arity).

is_syntax(Head) :-
    functor(Head, Name, Arity),
    (   sub_atom(Name, 0, 1, _, First),
        \+ char_type(First, alpha),
        (   \+ char_type(First, prolog_symbol)
        ;   First == ($)
        ;   current_op(_, _, system:Name)
        ;   current_predicate(system:Name/Arity)
        )
    ;   current_predicate(system:Name/Arity),
        (   predicate_property(system:Head, meta_predicate(_)),
            predicate_property(system:Head, iso)
        ;   memberchk(Name, [ call, true, fail, false, is, var, nonvar, atom, atomic, number, integer,
                              float, rational, string, compound, callable, arg
                            ])
        )
    ),
    !.

%!  note_grounding(+KB, +Head, +How) is det.
%
%   A clause asks grounding.pl to run its predicate `by_clause`, `tabled` or
%   `natively`. Each of these overrides those before it.

note_grounding(KB, Head, How) :-
    functor(Head, Name, Arity),
    (   KB:'$grounded'(Name, Arity, Known),
        ( Known == How ; Known == natively ; How == by_clause )
    ->  true
    ;   retractall(KB:'$grounded'(Name, Arity, _)),
        assertz(KB:'$grounded'(Name, Arity, How))
    ).

%!  written_clause(+KB, +Head, ?Body, -Reference) is nondet.
%
%   As clause/3, with Body as it was before guard.pl changed it.

written_clause(KB, Head, Body, Reference) :-
    clause(KB:Head, Compiled, Reference),
    (   KB:'$written'(Reference, Written)
    ->  Written = (Head :- Body)
    ;   Body = Compiled
    ).

%!  noted_once(+KB, +Setting) is det.

noted_once(KB, Setting) :-
    (   KB:'$setting'(Setting)
    ->  true
    ;   assertz(KB:'$setting'(Setting))
    ).

%!  told_fact(+Fact) is nondet.
%
%   Fact is state that the current KB has as a fact, and not by a rule.

told_fact(Fact) :-
    current_kb(KB),
    functor(Fact, Name, Arity),
    \+ KB:'$relation'(Name, Arity, _),
    clause(KB:Fact, true).

%!  current_kb(-KB) is det.
%!  in_kb(+Goal) is nondet.
%
%   KB is the module of the KB that the running goal was asked of.

current_kb(KB) :-
    b_getval(crewlog_kb, KB).

in_kb(Goal) :-
    b_getval(crewlog_kb, KB),
    KB:Goal.

%!  free_variables(+Term, +Bound, -Free) is det.
%
%   Free has the variables of Term that do not occur in Bound.

free_variables(Term, Bound, Free) :-
    term_variables(Bound, Hidden),
    term_variables(Hidden-Term, Variables),
    append(Hidden, Free, Variables).


                 /*******************************
                 *           LIBRARIES          *
                 *******************************/

%!  load_libraries(+Files, -Done) is det.

load_libraries(Files, true) :-
    forall(member(File, Files), load_library(File)).

load_library(File) :-
    crewlog_library:use_module(File),
    absolute_file_name(File, Path),
    file_base_name(Path, Base),
    file_name_extension(Topic, _, Base),
    atom_concat(crewlog_, Topic, Module),
    set_module(Module:base(crewlog_library)),
    forall(stated(Module:signature(Head, Help)), declare(library, Head, Help)),
    forall(stated(Module:state(Head, Help)), declare_state(Head, Help)),
    forall(stated(Module:uncertain(Head, Help)), declare_uncertain(Head, Help)),
    module_property(Module, exports(Exports)),
    forall(( member(Name/Arity, Exports), \+ declared(Name, Arity, _, _, _) ),
           ( functor(Head, Name, Arity), declare(library, Head, "") )).

stated(Module:Fact) :-
    functor(Fact, Name, Arity),
    current_predicate(Module:Name/Arity),
    Module:Fact.

declare(Kind, Head, Help) :-
    Head =.. [Name|Sorts],
    functor(Head, _, Arity),
    assertz(declared(Name, Arity, Kind, Sorts, Help)).

declare_state(Signature, Help) :-
    declare(state, Signature, Help),
    functor(Signature, Name, Arity),
    stand_in(Signature, Head, crewlog_catalogue:told(Head, Name, Arity)).

declare_uncertain(Signature, Help) :-
    declare(library, Signature, Help),
    stand_in(Signature, Head, throw('$uncertain'(Head))).

%   A relation that a KB declares by the name of some state is not that state.

told(Head, Name, Arity) :-
    b_getval(crewlog_kb, KB),
    \+ KB:'$relation'(Name, Arity, _),
    (   KB:'$grounded'(Name, Arity, _),     % It has rules.
        \+ KB:'$setting'(tabled(Name/Arity))
    ->  by_rules(KB, Head)
    ;   KB:Head
    ).

%   A rule may ask the library something, such as eligible/2, that asks the rule again.

by_rules(KB, Head) :-
    ( nb_current(crewlog_asked, Outer) -> true ; Outer = [] ),
    (   member(Asked, Outer),
        Asked =@= KB:Head
    ->  findall(Cited,
                (   clause(KB:Head, Body, Reference),
                    Body \== true,
                    KB:'$origin'(Id, Reference),
                    python(cited(Id), Cited)
                ),
                Rules),
        atomic_list_concat(Rules, " or ", Culprits),
        refuse("~w asks for what it is to decide, so ~q never ends", [Culprits, Head])
    ;   copy_term_nat(KB:Head, Call),
        b_setval(crewlog_asked, [Call|Outer]),
        KB:Head,
        b_setval(crewlog_asked, Outer)
    ).

%   stand_in(+Signature, -Head, +Body)

stand_in(Signature, Head, Body) :-
    functor(Signature, Name, Arity),
    functor(Head, Name, Arity),
    (   current_predicate(crewlog_library:Name/Arity)
    ->  true
    ;   assertz(crewlog_library:(Head :- Body))
    ).

%!  share(+Relations, +Functions, -Declared) is det.
%
%   Let the libraries call these evidence relations, and let all call these
%   Python functions, each a Signature-Help pair. Declared has a
%   [Name, Kind, Sorts, Help] for each predicate that every KB has.

share(Relations, Functions, Declared) :-
    with_mutex(crewlog_catalogue,
               (   forall(member(Relation, Relations), relation(Relation)),
                   forall(member(Signature-Help, Functions), function(Signature, Help))
               )),
    findall([Name, Kind, Sorts, Help], declared(Name, _, Kind, Sorts, Help), Declared).

relation(Signature) :-
    Signature =.. [Name|Sorts],
    length(Sorts, Arity),
    (   crewlog_library:'$relation'(Name, Arity, _)
    ->  true
    ;   assertz(crewlog_library:'$relation'(Name, Arity, Sorts)),
        stand_in(Signature, Head, crewlog_catalogue:in_kb(Head))
    ).

function(Signature, Help) :-
    functor(Signature, Name, Arity),
    functor(Head, Name, Arity),
    Head =.. [_|Row],
    stand_in(Signature, Head, crewlog_catalogue:computed(Head, Row)),
    (   declared(Name, Arity, _, _, _)
    ->  true
    ;   declare(library, Signature, Help)
    ).


                 /*******************************
                 *       PYTHON PREDICATES      *
                 *******************************/

%!  computed(?Head, ?Arguments) is nondet.
%
%   Enumerate the rows that Python gives for Head, a page at a time.

computed(Head, Arguments) :-
    copy_term_nat(Head, Pattern),
    row_from(0, Pattern, Arguments).

row_from(Start, Pattern, Row) :-
    b_getval(crewlog_kb, KB),
    KB:'$replies'(Replies),
    (   trie_lookup(Replies, rows(Pattern, Start), Rows-Next)
    ->  true
    ;   python(rows(Pattern, Start), page(Rows, Next, Memory)),
        (   Memory == full
        ->  forget_replies(KB)
        ;   Memory == none
        ->  true
        ;   KB:'$replies'(Current),     % A goal that Python asked may have replaced them.
            trie_update(Current, rows(Pattern, Start), Rows-Next)
        )
    ),
    (   Next == end
    ->  member(Row, Rows)
    ;   (   member(Row, Rows)
        ;   row_from(Next, Pattern, Row)
        )
    ).

%!  forget_replies(+KB) is det.

forget_replies(KB) :-
    forall(retract(KB:'$replies'(Old)), trie_destroy(Old)),
    trie_new(New),
    assertz(KB:'$replies'(New)).
