:- module(crewlog_definitions,
          [ define/2,                   % +KB, +Indicator
            claim/2,                    % +Module, +Indicator
            note_grounding/3,           % +KB, +Head, +How
            probability_fault/3         % +Numbers, -Format, -Arguments
          ]).
:- set_module(base(system)).
:- use_module(library(lists), [member/2, sum_list/2]).
:- use_module(bridge).
:- use_module(catalogue).

/** <module> Which predicates a KB may define
*/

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

%!  probability_fault(+Numbers, -Format, -Arguments) is semidet.
%
%   Why Numbers cannot be the probabilities of the heads of one clause.

probability_fault(Numbers, Format, [Number]) :-
    (   member(Number, Numbers),
        \+ ( number(Number), Number >= 0, Number =< 1 )
    ->  Format = "a probability lies between 0 and 1, and ~q does not"
    ;   sum_list(Numbers, Number),
        Number > 1 + 1.0e-9,
        Format = "the probabilities add up to ~12g, which is more than 1"
    ).
