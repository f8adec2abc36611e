:- module(crewlog_proofs,
          [ proof/2                     % :Goal, -Proof
          ]).
:- set_module(base(crewlog_library)).
:- use_module(library(lists), [member/2]).
:- use_module(catalogue, [current_kb/1, kb_predicate/5, written_clause/4]).
:- autoload(entailment, [grounds/2]).
:- use_module(guard, [checked/1]).
:- use_module(sorts, [spelled_call/4]).

/** <module> The interpreter that keeps the steps of a proof
*/

:- meta_predicate proof(0, -).

%!  proof(:Goal, -Proof) is nondet.
%
%   See why/2 in library/inspection.pl, which loads this file when it is first called.

proof(Goal, Proof) :-
    strip_module(Goal, Module, Plain),
    opaque(Plain, Module, Steps, []),
    Proof = Steps.

opaque(Goal, Module) -->
    { prolog_current_choice(Choice) },
    steps(Goal, Module, Choice).

steps(Goal, Module, _) -->
    { var(Goal) },
    !,
    step(computed, Module, Goal).
steps(Module:Goal, Outer, Choice) -->
    !,
    (   { current_kb(Outer), Module \== Outer }
    ->  step(computed, Outer, Module:Goal)
    ;   steps(Goal, Module, Choice)
    ).
steps(true, _, _) -->
    !.
steps(!, _, Choice) -->
    !,
    { prolog_cut_to(Choice) }.
steps((First, Second), Module, Choice) -->
    !,
    steps(First, Module, Choice),
    steps(Second, Module, Choice).
steps((If -> Then ; Else), Module, Choice) -->
    !,
    ( opaque(If, Module) -> steps(Then, Module, Choice) ; steps(Else, Module, Choice) ).
steps((If *-> Then ; Else), Module, Choice) -->
    !,
    ( opaque(If, Module) *-> steps(Then, Module, Choice) ; steps(Else, Module, Choice) ).
steps((Either ; Or), Module, Choice) -->
    !,
    ( steps(Either, Module, Choice) ; steps(Or, Module, Choice) ).
steps((If -> Then), Module, Choice) -->
    !,
    ( opaque(If, Module) -> steps(Then, Module, Choice) ).
steps(\+ Goal, Module, _) -->
    !,
    { \+ called(Module, Goal) },
    [not(Goal)].
steps(once(Goal), Module, _) -->
    !,
    ( opaque(Goal, Module) -> [] ).
steps(call(Goal), Module, _) -->
    !,
    opaque(Goal, Module).
steps(findall(Template, Goal, List), Module, _) -->
    !,
    { findall(Template-Proof, opaque(Goal, Module, Proof, []), Pairs),
      findall(Found, member(Found-_, Pairs), List),
      findall(Step, ( member(_-Proof, Pairs), member(Step, Proof), Step \= computed(_) ), Steps)
    },
    [gathered(findall(Template, Goal, List), Steps)].
steps(Call, Module, _, Steps, Rest) :-
    memberchk(Call, [best(_, Goal), limit(_, Goal)]),
    predicate_property(Module:Call, meta_predicate(_)),
    !,
    Call =.. [Name, First, _],
    call(Name, First, opaque(Goal, Module, Steps, Rest)).
steps(Goal0, Module, _) -->
    { current_kb(KB),
      functor(Goal0, Name, Arity),
      (   Module == KB,
          kb_predicate(KB, Name, Arity, _, Sorts)
      ->  spelled_call(Goal0, Sorts, KB, Goal)  % It may have been put together just now.
      ;   Goal = Goal0
      ),
      once(kind(KB, Module:Goal, Name/Arity, Kind))
    },
    step(Kind, Module, Goal).

kind(KB, Module:_, Name/Arity, Kind) :-
    kb_predicate(KB, Name, Arity, Declared, _),
    ( Module == KB ; kb_predicate(crewlog_library, Name, Arity, Declared, _) ),
    (   Declared == evidence
    ->  Kind = evidence
    ;   Declared == state,
        \+ KB:'$setting'(tabled(Name/Arity))
    ->  Kind = clauses(KB)
    ).
kind(KB, KB:_, Name/Arity, clauses(KB)) :-
    kb_predicate(KB, Name, Arity, own, _),
    \+ KB:'$setting'(tabled(Name/Arity)).
kind(_, _, Indicator, estimate) :-
    memberchk(Indicator, [count/2, score/2, success/3, success/4]).
kind(_, Goal, _, grounded) :-
    predicate_property(Goal, implementation_module(crewlog_ontology)).
kind(_, Goal, _, clauses(Library)) :-
    predicate_property(Goal, implementation_module(Library)),
    import_module(Library, crewlog_library),
    \+ memberchk(Library, [crewlog_dispatch, crewlog_inspection, crewlog_probability, crewlog_state]),
    predicate_property(Goal, file(_)).
kind(_, _, _, computed).

step(evidence, Module, Atom) -->
    { Module:Atom,
      atom_reports([Atom], [Reported])
    },
    [Reported].
step(estimate, Module, Goal) -->
    { Module:Goal,
      estimate_step(Goal, Step)
    },
    [Step].
step(clauses(Module), _, Head) -->
    { prolog_current_choice(Choice),
      matching_clause(Module, Head, Body, Reference),
      steps(Body, Module, Choice, Steps, []),
      origin(Module, Reference, Place)
    },
    (   { Body == true ; Body == (true, !, true) }
    ->  [fact(Head, Place)]
    ;   [rule(Head, Place, Steps)]
    ).
step(grounded, Module, Goal) -->
    { Module:Goal,
      grounds(Goal, Triples),
      findall(Step, ( member(Triple, Triples), once(proof(Module:Triple, [Step])) ), Steps)
    },
    [gathered(Goal, Steps)].
step(computed, Module, Goal) -->
    { called(Module, Goal) },
    [computed(Goal)].

%   What the user wrote is checked before it is called.

called(Module, Goal) :-
    (   current_kb(Module)
    ->  checked(Goal)
    ;   Module:Goal
    ).

matching_clause(Module, Head, Body, Reference) :-
    (   \+ current_kb(Module)
    ->  clause(Module:Head, Body, Reference)
    ;   predicate_property(Module:Head, ssu)
    ->  Module:'$written'(Reference, (Pattern, Guard => Rest)),
        subsumes_term(Pattern, Head),
        Pattern = Head,
        Body = (Guard, !, Rest)
    ;   written_clause(Module, Head, Body, Reference)
    ).

origin(Module, Reference, File:Line) :-
    (   clause_property(Reference, file(Path))
    ->  file_base_name(Path, File),
        clause_property(Reference, line_count(Line))
    ;   Module:'$origin'(Id, Reference),
        clause_origin(Id, File, Line)
    ->  true
    ;   File:Line = crewlog:0
    ).
