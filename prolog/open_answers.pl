:- module(crewlog_open_answers,
          [ described/3                 % +Names, +Answer0, -Answer
          ]).
:- set_module(base(system)).
:- use_module(library(apply), [foldl/5, maplist/2, maplist/3, maplist/4]).
:- use_module(library(lists), [append/3, member/2, reverse/2]).
:- use_module(bridge).
:- use_module(catalogue).

/** <module> Answers that still have variables in them
*/

%!  described(+Names, +Answer0, -Answer) is det.
%
%   Answer0 has the values of the variables called Names as its arguments. In
%   Answer, a variable that is shared or constrained is '$variable'(Name), and the
%   others stay unbound. A last argument has the texts of its constraints, if any.

described(Names, Answer0, Answer) :-
    (   acyclic_term(Answer0)
    ->  compound_name_arguments(Answer0, _, Constrained)
    ;   throw(too_deep)
    ),
    (   term_attvars(Constrained, []),
        term_variables(Constrained, Variables),
        term_singletons(Constrained, Singletons),
        Variables == Singletons
    ->  append(Constrained, [_], Arguments)
    ;   copy_term(Constrained, Values0, Goals),
        variable_names(Names, Values0, Goals, Bindings),
        maplist(constraint_text(Bindings), Goals, Texts),
        maplist(bind, Bindings),
        maplist(unless_itself, Names, Values0, Values),
        ( Texts == [] -> true ; Constraints = Texts ),
        append(Values, [Constraints], Arguments)
    ),
    compound_name_arguments(Answer, answer, Arguments).

%   As in SWI-Prolog's toplevel, variables that were unified take the last of their names.

variable_names(Names, Values, Goals, Bindings) :-
    term_singletons(Values, Singletons),
    free_variables(Singletons, Goals, Free),
    free_variables(Values-Goals, Free, Shown),
    maplist(binding, Names, Values, Given),
    reverse(Given, Reversed),
    foldl(variable_name(Reversed), Shown, Bindings, 1, _).

binding(Name, Value, Name=Value).

variable_name(Given, Variable, Name=Variable, Number0, Number) :-
    (   member(Name=Value, Given),
        Value == Variable
    ->  Number = Number0
    ;   atom_concat('_', Number0, Name),
        Number is Number0 + 1
    ).

bind(Name='$variable'(Name)).

unless_itself(Name, Value0, Value) :-
    (   Value0 == '$variable'(Name)
    ->  true
    ;   Value = Value0
    ).

constraint_text(Bindings, Qualified, Text) :-
    current_kb(KB),
    strip_module(Qualified, _, Goal0),
    (   Goal0 = freeze(Variable, KB:Frozen)
    ->  Goal = freeze(Variable, Frozen)
    ;   Goal0 = when(Condition, KB:Delayed)
    ->  Goal = when(Condition, Delayed)
    ;   Goal = Goal0
    ),
    encoded(Goal, _),
    Options = [quoted(true), spacing(next_argument), module(KB), variable_names(Bindings)],
    format(string(Text), "~W", [Goal, Options]).
