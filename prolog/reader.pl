:- module(crewlog_reader,
          [ text_term/4,                % +Text, +Module, -Term, -Bindings
            op(950, xfx, ::),
            op(950, xfx, ::\+),
            op(1200, xfx, <-)
          ]).
:- set_module(base(system)).
:- op(900, fy, not).
:- use_module(library(apply), [maplist/3]).
:- use_module(bridge).
:- autoload(directives, [adopt_syntax/2, listed/2]).
:- autoload(library(lists), [member/2]).
:- autoload(library(modules), [in_temporary_module/3]).

/** <module> Reading a goal or a clause, without running anything
*/

%!  text_term(+Text, +Module, -Term, -Bindings) is det.
%
%   Text is exactly one term, with no full stop, in the operators of Module.

text_term(Text, Module, Term, Bindings) :-
    sub_string(Text, _, _, _, "not "),  % ProbLog's operator is for reading: not(a) is written so.
    \+ current_op(_, _, Module:not),
    !,
    setup_call_cleanup(op(900, fy, Module:not),
                       text_term(Text, Module, Term, Bindings),
                       op(0, fy, Module:not)).
text_term(Text, Module, Term, Bindings) :-
    string_concat(Text, "\n.", Stopped),
    setup_call_cleanup(
        open_string(Stopped, In),
        catch(only_term(In, Module, Written, Bindings),
              error(syntax_error(Cause), stream(_, _, _, Character)),
              syntax_refusal(Cause, Character)),
        close(In)),
    encoded(Written, _),                % Operators nest without brackets.
    (   sub_string(Text, _, _, _, "."),
        has_dict_call(Written)
    ->  dict_calls_expanded(Written, Term)
    ;   Term = Written
    ).

has_dict_call(Term) :-
    compound(Term),
    (   compound_name_arity(Term, '.', 2)
    ;   arg(_, Term, Arg),
        has_dict_call(Arg)
    ),
    !.

%   Dict.key stands for a goal that comes before the one that it is in.

dict_calls_expanded(Written, Term) :-
    (   Written =.. [Neck, Head, Body0],
        memberchk(Neck, [:-, =>]),
        \+ has_dict_call(Head)
    ->  expand_goal(Body0, Body),
        Term =.. [Neck, Head, Body]
    ;   expand_goal(Written, Term)
    ).

only_term(In, Module, Term, Bindings) :-
    read_term(In, Term, [variable_names(Bindings), module(Module)]),
    (   peek_char(In, end_of_file)
    ->  true
    ;   character_count(In, Character),
        syntax_refusal(end_of_clause_expected, Character)
    ).

syntax_refusal(Cause, Character) :-
    message_to_string(error(syntax_error(Cause), _), Sentence),
    string_lower(Sentence, Message),
    throw(refused(Message, Character)).

%!  clause_kind(+Text, +Directives, -Kind) is det.
%
%   Kind is fact(Name, Args) for a fact whose arguments are names or numbers,
%   relation(Name, Sorts) or state(Indicators) for a declaration, and otherwise `rule`.
%   Directives are the texts of those before it, which may have changed the syntax.

clause_kind(Text, [], Kind) :-
    !,
    kind_in(crewlog_reader, Text, Kind).
clause_kind(Text, Directives, Kind) :-
    in_temporary_module(Module, crewlog_reader:follow(Directives, Module),
                        crewlog_reader:kind_in(Module, Text, Kind)).

%   A directive that is at fault is blamed when the program is loaded.

follow(Directives, Module) :-
    set_module(Module:base(crewlog_reader)),
    forall(member(Text, Directives),
           catch(( term_string((:- Directive), Text, [module(Module)])
                 ->  adopt_syntax(Directive, Module)
                 ;   true
                 ),
                 _, true)).

kind_in(Module, Text, Kind) :-
    text_term(Text, Module, Term, _),
    (   subsumes_term((:- relation(_)), Term)
    ->  Term = (:- relation(Signature)),
        declaration(Signature, Kind)
    ;   subsumes_term((:- state(_)), Term)
    ->  Term = (:- state(Listed)),
        findall(Indicator, ( listed(Indicator, Listed), state_indicator(Indicator) ), Indicators),
        Kind = state(Indicators)
    ;   callable(Term),
        Term =.. [Name|Args],
        \+ memberchk(Name, [:-, ?-, -->, =>, :, ',', ;, ->, '[|]', ::, ::\+, <-]),
        maplist(plain_argument, Args, Plain)
    ->  Kind = fact(Name, Plain)
    ;   Kind = rule
    ).

declaration(Signature, relation(Name, Sorts)) :-
    (   compound(Signature),
        compound_name_arguments(Signature, Name, Sorts),
        Sorts \== [],
        \+ ( arg(_, Signature, Sort), \+ atom(Sort) )
    ->  true
    ;   refuse("declare a relation by its sorts, as in \c
                :- relation(carried(robot, payload, place)).", [])
    ).

state_indicator(Indicator) :-
    (   Indicator = Name/Arity, atom(Name), integer(Arity), between(1, 255, Arity),
        forall(sub_atom(Name, _, 1, _, Character), char_type(Character, csym))
    ->  true
    ;   refuse("declare state by its name and arity, as in :- state(battery/2).", [])
    ).

plain_argument(Arg, Plain) :-
    (   string(Arg)
    ->  Plain = string(Arg)
    ;   once(( atom(Arg) ; integer(Arg) ; float(Arg) )),
        Plain = Arg
    ).
