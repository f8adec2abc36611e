:- module(crewlog_ontology,
          [ instance_of/2,              % ?Individual, ?Class
            subclass_of/2,              % ?Class, ?Superclass
            related_by/3,               % ?Individual, ?Property, ?Value
            class_as_kind/2             % ?Robot, ?Class
          ]).
:- use_module(library(lists), [member/2]).
:- use_module('../catalogue', [told_fact/1]).
:- autoload('../entailment', [candidates/2, entailed/1]).

/** <module> Classes, their members and their properties, from the triples of an ontology

entailment.pl has the rules. Anonymous classes link named ones, and are no
answers themselves.
*/

state(triple(resource, resource, resource), "What an ontology says, by local names.").

signature(instance_of(resource, resource), "A member of a class, as stated or by its definition.").
signature(subclass_of(resource, resource), "A class lies below another, at any depth.").
signature(related_by(resource, resource, resource),
          "A triple, or one that follows by sub-properties, inverses and transitivity.").

%!  instance_of(?Individual, ?Class) is nondet.

instance_of(Individual, Class) :-
    within(individual(Individual), Class).

%!  subclass_of(?Class, ?Superclass) is nondet.
%
%   No class is an answer as its own subclass.

subclass_of(Class, Superclass) :-
    within(class(Class), Superclass),
    Class \== Superclass,
    named(Class).

within(Thing, Class) :-
    ( ground(Thing) -> true ; candidates(Class, Things), member(Thing, Things) ),
    setof(Class, entailed(within(Thing, Class)), Classes),
    member(Class, Classes),
    named(Class).

%!  related_by(?Individual, ?Property, ?Value) is nondet.

related_by(Individual, Property, Value) :-
    ( ground(Individual) -> true ; candidates(_, Things), member(individual(Individual), Things) ),
    setof(Property-Value, entailed(link(individual(Individual), Property, individual(Value))), Pairs),
    member(Property-Value, Pairs).

%!  class_as_kind(?Robot, ?Class) is nondet.
%
%   A clause of robot_kind/2 in every KB: a robot's class serves where no fact gives its kind.

class_as_kind(Robot, Class) :-
    once(triple(_, type, _)),
    sort_of(Robot, robot),
    \+ told_fact(robot_kind(Robot, _)),
    specific_class(Robot, Class).

named(Class) :-
    \+ sub_atom(Class, 0, _, _, '_:').
