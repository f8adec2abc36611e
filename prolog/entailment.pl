:- module(crewlog_entailment,
          [ entailed/1,                 % +Fact
            candidates/2,               % ?Class, -Things
            grounds/2                   % +Answer, -Triples
          ]).
:- set_module(base(crewlog_library)).
:- use_module(library(lists), [list_to_set/2, member/2]).
:- use_module(catalogue, [current_kb/1, noted_once/2]).

/** <module> What follows from an ontology

These are the completion rules of OWL 2 EL (Baader, Brandt and Lutz, "Pushing
the EL envelope", 2005), with unions as superclasses and with the inverses of
what is stated of individuals.

A thing is individual(Name), or class(Name) for any member of that class. The
last argument of each table is the premises of the first proof that was found.
*/

:- table within(_, _, first), link(_, _, _, first), below/2, wider/2.

%!  entailed(+Fact) is nondet.
%
%   Fact is within(+Thing, ?Class) or link(+Thing, ?Property, ?Other).

entailed(Fact) :-
    premises(Fact, _).

premises(Fact, Premises) :-
    current_kb(KB),
    noted_once(KB, tables_in(crewlog_entailment)),
    (   Fact = within(Thing, Class)
    ->  within(Thing, Found, Premises),
        Class = Found
    ;   Fact = link(Thing, Property, Other),
        link(Thing, Property, Found, Premises),
        Other = Found
    ).

within(class(Class), Class, []).
within(individual(Name), Class, [triple(Name, type, Class)]) :-
    triple(Name, type, Class).
within(Thing, Parent, [within(Thing, Class), Triple]) :-
    within(Thing, Class, _),
    parent(Class, Parent, Triple).
within(Thing, Class, Premises) :-
    within(Thing, Part, _),
    operand(triple(Class, intersectionOf, _), Part),
    findall(within(Thing, Each), operand(triple(Class, intersectionOf, _), Each), Premises),
    all_within(Premises).
within(Thing, Class, [link(Thing, Property, Other)|Premises]) :-
    triple(Class, onProperty, Property),
    restricted_to(Class, Filler, Triple),
    link(Thing, Property, Other, _),
    (   Filler = individual(_)
    ->  Other = Filler,
        Premises = [Triple]
    ;   Filler = class('Thing')
    ->  Premises = [Triple]
    ;   Filler = class(Wanted),
        all_within([within(Other, Wanted)]),
        Premises = [within(Other, Wanted), Triple]
    ).

all_within([]).
all_within([within(Thing, Class)|Others]) :-
    within(Thing, Found, _),
    Found == Class,
    all_within(Others).

link(individual(Name), Property, individual(Value), [triple(Name, Property, Value)]) :-
    triple(Name, Property, Value).
link(individual(Name), Property, individual(Value), [Stated, Triple]) :-
    inverse(Property, Inverse, Triple),
    Stated = triple(Value, Narrower, Name),
    call(Stated),
    wider(Narrower, Inverse).
link(Thing, Property, Filler, [within(Thing, Class), Triple]) :-
    triple(Class, onProperty, Property),
    restricted_to(Class, Filler, Triple),
    all_within([within(Thing, Class)]).
link(Thing, Property, Other, [link(Thing, Narrower, Other), Triple]) :-
    subproperty(Narrower, Property, Triple),
    link(Thing, Narrower, Other, _).
link(Thing, Property, Last, [link(Thing, Property, Next), link(Next, Property, Last)]) :-
    transitive(Property),
    link(Thing, Property, Next, _),
    link(Next, Property, Last, _).

restricted_to(Class, class(Filler), Triple) :-
    stated(triple(Class, someValuesFrom, Filler), Triple).
restricted_to(Class, individual(Value), Triple) :-
    stated(triple(Class, hasValue, Value), Triple).

parent(Class, Parent, Triple) :-
    (   stated(triple(Class, subClassOf, Parent), Triple)
    ;   either_way(Class, equivalentClass, Parent, Triple)
    ;   Triple = triple(Class, intersectionOf, _),
        operand(Triple, Parent)
    ;   Triple = triple(Parent, unionOf, _),
        operand(Triple, Class)
    ).

subproperty(Narrower, Property, Triple) :-
    (   stated(triple(Narrower, subPropertyOf, Property), Triple)
    ;   either_way(Narrower, equivalentProperty, Property, Triple)
    ).

inverse(Property, Inverse, Triple) :-
    (   either_way(Property, inverseOf, Inverse, Triple)
    ;   stated(triple(Property, type, 'SymmetricProperty'), Triple),
        Inverse = Property
    ).

transitive(Property) :-
    triple(Known, type, 'TransitiveProperty'),
    ( Property = Known ; inverse(Known, Property, _) ).

wider(Property, Property).
wider(Property, Wider) :-
    wider(Property, Narrower),
    subproperty(Narrower, Wider, _).

stated(Triple, Triple) :-
    call(Triple).

either_way(One, Property, Other, Triple) :-
    ( stated(triple(One, Property, Other), Triple) ; stated(triple(Other, Property, One), Triple) ).

operand(triple(Class, Operator, List), Operand) :-
    (   var(Class),
        nonvar(Operand)
    ->  triple(Cell, first, Operand),
        cells(back, Cell, List, []),
        triple(Class, Operator, List)
    ;   triple(Class, Operator, List),
        cells(forth, List, Cell, []),
        triple(Cell, first, Operand)
    ).

%   The cells of an RDF list from one on, in either direction.

cells(_, Cell, Cell, _).
cells(Direction, Cell, Far, Seen) :-
    (   Direction == forth
    ->  triple(Cell, rest, Next)
    ;   triple(Next, rest, Cell)
    ),
    \+ memberchk(Next, Seen),
    cells(Direction, Next, Far, [Next|Seen]).

%!  candidates(?Class, -Things) is det.
%
%   Things include all that lie within Class, in standard order. Below a class
%   that has a definition, anything might.

candidates(Class, Things) :-
    current_kb(KB),
    noted_once(KB, tables_in(crewlog_entailment)),
    (   nonvar(Class),
        findall(Lower, below(Class, Lower), Classes),
        \+ ( member(Lower, Classes), defined(Lower) )
    ->  findall(Thing, ( member(Lower, Classes), stated_within(Lower, Thing) ), Found)
    ;   findall(Thing, mentioned(Thing), Found)
    ),
    sort(Found, Things).

below(Class, Class).
below(Class, Child) :-
    below(Class, Lower),
    parent(Child, Lower, _).

defined(Class) :-
    ( triple(Class, onProperty, _) ; triple(Class, intersectionOf, _) ).

stated_within(Class, class(Class)).
stated_within(Class, individual(Name)) :-
    triple(Name, type, Class).

mentioned(class(Class)) :-
    parent(Class, _, _).
mentioned(individual(Name)) :-
    (   triple(Name, _, _)
    ;   once(inverse(_, _, _)),
        triple(_, _, Name)
    ).

%!  grounds(+Answer, -Triples) is det.
%
%   Triples are those from which an answer of library/ontology.pl follows, for why/2 to cite.

grounds(Answer, Triples) :-
    fact(Answer, Fact),
    findall(Triple, rests_on(Fact, Triple), Found),
    list_to_set(Found, Triples).

fact(instance_of(Name, Class), within(individual(Name), Class)).
fact(subclass_of(Lower, Class), within(class(Lower), Class)).
fact(related_by(Name, Property, Value), link(individual(Name), Property, individual(Value))).
fact(class_as_kind(Robot, Class), triple(Robot, type, Class)).

rests_on(Fact, Triple) :-
    (   Fact = triple(_, _, _)
    ->  Triple = Fact
    ;   once(premises(Fact, Premises)),
        member(Premise, Premises),
        rests_on(Premise, Triple)
    ).
