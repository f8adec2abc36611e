:- module(crewlog_directives,
          [ directive//2,               % +Directive, +KB
            adopt_syntax/2,             % +Directive, +Module
            listed/2,                   % -Item, +Items
            import_libraries/2          % +KB, +Effects
          ]).
:- set_module(base(system)).
:- use_module(library(lists), [member/2]).
:- use_module(bridge).
:- use_module(catalogue).

/** <module> The directives that declare something, and run none of the user's code
*/

%!  directive(+Directive, +KB)// is semidet.
%
%   Carry out a declaration. Fails for any other directive. The list holds what
%   is left to do or to know once all clauses have been read:
%
%     - imports(Module, Indicators)
%     - combines(Indicator), for the predicate that a table's answers are combined by
%     - open(Name, Arity), for a predicate that any file may add to
%     - module(Name)
%     - loads(File), for another file of the user's

directive(dynamic(Specs), KB) -->
    { findall(open(Name, Arity), ( spec(Spec, Specs), indicator(Spec, Name/Arity) ), Open),
      forall(member(open(Name, Arity), Open), define(KB, Name/Arity))
    },
    Open.
directive(state(Specs), KB) -->
    directive(dynamic(Specs), KB).
directive(multifile(Specs), KB) -->
    directive(dynamic(Specs), KB).
directive(table(Specs), KB) -->
    { findall(combines(Combiner), ( spec(Spec, Specs), tabled(KB, Spec, Combiner) ), Effects) },
    Effects.
directive(module(Name, Exports), KB) -->
    { atom(Name),
      is_list(Exports),
      adopt_syntax(module(Name, Exports), KB),
      assertz(KB:'$setting'(module(Name)))
    },
    [module(Name)].
directive(op(Priority, Type, Names), KB) -->
    { adopt_syntax(op(Priority, Type, Names), KB) }.
directive(set_prolog_flag(double_quotes, Value), KB) -->
    { adopt_syntax(set_prolog_flag(double_quotes, Value), KB) }.
directive((First, Second), KB) -->
    { nonvar(First), nonvar(Second), KB:'$setting'(sandbox) },
    directive(First, KB),
    directive(Second, KB).
directive(Directive, KB) -->
    { loads(Directive, File, Wanted) },
    (   { File = library(_) }
    ->  { library_module(File, KB, Module),
          adopt_operators(Module, KB),
          wanted(Wanted, Module, Indicators)
        },
        [imports(Module, Indicators)]
    ;   { KB:'$setting'(sandbox),
          format(atom(Name), "~w", [File])
        },
        [loads(Name)]
    ).
directive(Directive, _) -->             % In one module of dynamic predicates these change nothing.
    { memberchk(Directive, [ discontiguous(_), meta_predicate(_), mode(_), public(_),
                           style_check(_), encoding(utf8)
                         ]) }.

%!  listed(-Item, +Items) is nondet.
%
%   Item is one of Items: a list, a sequence with commas, or a single item.

listed(Item, Items) :-
    (   nonvar(Items),
        ( Items = (First, Rest) ; Items = [First|Rest] )
    ->  ( listed(Item, First) ; listed(Item, Rest) )
    ;   Items \== [],
        Item = Items
    ).

spec(Spec, Specs) :-
    listed(Item, Specs),
    (   subsumes_term(_ as _, Item)     % Tables last for one goal, so their options do not matter.
    ->  Item = (Inner as _),
        spec(Spec, Inner)
    ;   Spec = Item
    ).

indicator(Spec, Name/Arity) :-
    (   Spec = Name/Arity, atom(Name), integer(Arity)
    ->  true
    ;   Spec = Name//Given, atom(Name), integer(Given)
    ->  Arity is Given + 2
    ;   refuse("expected Name/Arity, not ~q", [Spec])
    ).

%   Gives each predicate that the table calls to combine its answers.

tabled(KB, Spec, Combiner) :-
    (   compound(Spec),
        forall(( arg(_, Spec, Mode), nonvar(Mode) ), table_mode(Mode, _))
    ->  functor(Spec, Name, Arity)
    ;   indicator(Spec, Name/Arity)
    ),
    define(KB, Name/Arity),
    KB:table(Spec),
    assertz(KB:'$setting'(tabled(Name/Arity))),
    noted_once(KB, tables_in(KB)),
    ( functor(Spec, Name, Arity) -> note_grounding(KB, Spec, natively) ; true ),
    arg(_, Spec, Given),
    compound(Given),
    table_mode(Given, Combiner).

table_mode(Mode, none) :-
    memberchk(Mode, [index, +, -, first, last, min, max, sum]).
table_mode(lattice(Spec), Name/3) :-
    ( Spec = Name/3 ; Spec = Name ),
    atom(Name).
table_mode(po(Spec), Name/2) :-
    ( Spec = Name/2 ; Spec = Name ),
    atom(Name).


                 /*******************************
                 *           LIBRARIES          *
                 *******************************/

loads(use_module(File), File, except([])) :-        ground(File).
loads(use_module(File, Wanted), File, Wanted) :-    ground(File), nonvar(Wanted).
loads(ensure_loaded(File), File, except([])) :-     ground(File).
loads(consult(File), File, except([])) :-           ground(File).
loads(include(File), File, except([])) :-           ground(File).
loads([File], File, except([])) :-                  ground(File).

library_module(library(Name), KB, Module) :-
    (   ( safe_library(Name) ; \+ KB:'$setting'(sandbox) )
    ->  loaded(library(Name), Module)
    ;   refuse("library(~q) is not allowed in the sandbox", [Name])
    ).

loaded(Library, Module) :-
    use_module(Library, []),
    absolute_file_name(Library, Found, [file_type(prolog), access(read)]),
    file_name_extension(Stem, _, Found),    % It may be the compiled file that was found.
    module_property(Module, file(File)),
    file_name_extension(Stem, _, File),
    !.

%   Loading these runs nothing of note. Each of their predicates is still judged when it is called.

safe_library(Name) :-
    memberchk(Name, [ aggregate, apply, assoc, clp/clpb, clp/clpfd, clpb, clpfd, clpq, clpr, date,
                      dcg/basics, dcg/high_order, debug, dicts, dif, error, gensym, heaps, lists,
                      nb_set, occurs, option, ordsets, pairs, random, rbtrees, simplex,
                      solution_sequences, sort, strings, tabling, terms, ugraphs, varnumbers, wfs,
                      when, yall
                    ]).

wanted(Wanted, Module, Indicators) :-
    module_property(Module, exports(Exports)),
    (   Wanted = except(Specs)
    ->  named(Specs, Unwanted),
        findall(Export, ( member(Export, Exports), \+ memberchk(Export, Unwanted) ), Indicators)
    ;   named(Wanted, Indicators),
        forall(( member(Indicator, Indicators), \+ memberchk(Indicator, Exports) ),
               refuse("library(~w) has no ~q", [Module, Indicator]))
    ).

named(Specs, Indicators) :-
    findall(Indicator,
            ( listed(Spec, Specs), Spec \= op(_, _, _), indicator(Spec, Indicator) ),
            Indicators).

%!  import_libraries(+KB, +Effects) is det.
%
%   Import what the directives asked for, but for the names that KB has a meaning for.

import_libraries(KB, Effects) :-
    forall(( member(imports(Module, Indicators), Effects),
             member(Name/Arity, Indicators),
             \+ kb_predicate(KB, Name, Arity, _, _),
             \+ KB:'$setting'(imported(Name/Arity))
           ),
           ( KB:import(Module:Name/Arity),
             assertz(KB:'$setting'(imported(Name/Arity)))
           )).


                 /*******************************
                 *            SYNTAX            *
                 *******************************/

%!  adopt_syntax(+Directive, +Module) is det.
%
%   Have text that is read in Module follow what Directive says of operators and strings.

adopt_syntax(Directive, Module) :-
    (   var(Directive)
    ->  true
    ;   Directive = op(Priority, Type, Names)
    ->  forall(listed(Name, Names), operator(Priority, Type, Name, Module))
    ;   Directive = set_prolog_flag(double_quotes, Value)
    ->  set_prolog_flag(Module:double_quotes, Value)
    ;   ( Directive = module(_, Parts) ; Directive = (_, _), Parts = Directive )
    ->  forall(listed(Part, Parts), adopt_syntax(Part, Module))
    ;   loads(Directive, library(Name), _),
        safe_library(Name)
    ->  loaded(library(Name), Library),
        adopt_operators(Library, Module)
    ;   true
    ).

adopt_operators(Library, Module) :-
    (   module_property(Library, exported_operators(Operators))
    ->  forall(member(Operator, Operators), adopt_syntax(Operator, Module))
    ;   true
    ).

operator(Priority, Type, Qualified, Module) :-
    (   subsumes_term(user:_, Qualified)
    ->  Qualified = user:Name
    ;   Name = Qualified
    ),
    (   atom(Name)
    ->  op(Priority, Type, Module:Name),
        assertz(Module:'$setting'(operator(Name)))
    ;   refuse("an operator is a name, and ~q is not", [Name])
    ).
