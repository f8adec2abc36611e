:- module(crewlog_sorts,
          [ goal_mentions//3,           % +Goal0, -Goal, +Scope
            infer_sorts/1,              % +Mentions
            unsorted/1,                 % ?Sorts
            goal_ties/3,                % +Mentions, -Ties, -Sorts
            assume_ties/2,              % +Ties, +Own
            summary/4,                  % +Mentions, +Bindings, -Summary, -Slots
            spelled/5,                  % +Constant, +Sort, +Place, +KB, -Spelled
            ordinary_variable/2,        % +Name, +KB
            spelled_call/4,             % +Goal0, +Sorts, +KB, -Goal
            pure/1                      % ?Signature
          ]).
:- set_module(base(system)).
:- set_prolog_flag(optimise, true).
:- use_module(library(apply), [convlist/3, foldl/4, maplist/2, maplist/3, maplist/4]).
:- use_module(library(lists), [append/3, member/2, same_length/2]).
:- use_module(bridge).
:- use_module(catalogue).

/** <module> The sort of each constant and variable in a goal

Sorts come from signatures and spread by unification, so that in
`process(R, _), R \= ugv1` the constant is known to be a robot. Python then
spells each such constant as the KB does.

A sort is a name, `[Sort]` for a list, a term of sorts for a term, '$atom' for
an evidence atom, or '$any' for an argument of a user's own predicate that
nothing ties to a sort.
*/

%!  goal_mentions(+Goal0, -Goal, +Scope)// is det.
%
%   Goal is Goal0 with a slot in place of each constant. Scope is KB-Own, where
%   Own lists the Name/Arity-Sorts still being inferred. The list holds:
%
%     - name(Constant, Sort, Place, Slot)
%     - variable(Variable, Sort, Place)
%     - hyphened(Term, Sort, Shape), where Shape is the sorts of its two sides
%     - unknown(Name, Arity), for a call to an undefined predicate
%     - calls(Name, Arity), for a rule's call to a predicate of the KB's own
%     - unsorted(Indicator, Sorts, Open), for a goal's call to a predicate of the
%       KB's own. Open is the variables that stand for '$any' in Sorts
%
%   Place is [Name, Arity, Position] in a declared signature, or else [].

goal_mentions(Goal, Goal, _) -->
    { var(Goal) ; Goal = _:_ },
    !.
goal_mentions(Goal, _, _) -->
    { \+ callable(Goal) ; is_list(Goal) ; compound(Goal), \+ arg(_, Goal, _) },
    !,
    { refuse("~q is not a goal", [Goal]) }.
goal_mentions((First0, Second0), (First, Second), Scope) -->
    !,
    goal_mentions(First0, First, Scope),
    goal_mentions(Second0, Second, Scope).
goal_mentions(catch(Goal0, Ball0, Recovery0), catch(Goal, Ball, Recovery), Scope) -->
    !,                                  % It may be there to catch an unknown predicate's error.
    { goal_mentions(Goal0, Goal, Scope, Mentions, []) },
    known(Mentions),
    data(Ball0, Ball, _, [], Scope),
    goal_mentions(Recovery0, Recovery, Scope).
goal_mentions(Goal0, Goal, Scope) -->
    { Goal0 =.. [Name|Args0],
      length(Args0, Arity)
    },
    call_specs(Goal0, Name/Arity, Scope, Specs, Signed),
    arguments(Specs, Args0, Args, Signed, 1, Scope),
    { Goal =.. [Name|Args] }.

known([]) --> [].
known([Mention|Mentions]) -->
    ( { Mention = unknown(_, _) } -> [] ; [Mention] ),
    known(Mentions).

%   A spec is data(Sort), or calls(Sorts) for a goal that lacks arguments of those sorts.

call_specs(sort_of(_, Sort), _, _, [data(Sort), data(_)], []) -->
    { atom(Sort) },
    !.
call_specs(_, Indicator, _-Own, Specs, []) -->
    { memberchk(Indicator-Sorts, Own) },
    !,
    { maplist(own_spec, Sorts, Specs),
      Indicator = Name/Arity
    },
    [calls(Name, Arity)].
call_specs(_, Name/Arity, KB-_, Specs, []) -->
    { KB:'$own'(Name, Arity, Known) },
    !,
    { opened(Known, Sorts),
      term_variables(Sorts, Open),
      maplist(own_spec, Sorts, Specs)
    },
    [unsorted(Name/Arity, Sorts, Open)].
call_specs(_, Name/Arity, KB-_, Specs, Name/Arity) -->
    { kb_predicate(KB, Name, Arity, _, Sorts) },
    !,
    { maplist(declared_spec, Sorts, Specs) }.
call_specs(Goal, phrase/Arity, _, [calls([Tokens, Tokens])|Lists], []) -->
    { memberchk(Arity-Lists, [2-[data(Tokens)], 3-[data(Tokens), data(Tokens)]]),
      arg(1, Goal, Body),
      callable(Body),
      functor(Body, Name, _),
      sub_atom(Name, 0, 1, _, First),
      char_type(First, lower)           % A nonterminal, and no list or control construct.
    },
    !.
call_specs(Goal, Name/3, _, [data(Template), calls([]), data(Result)], []) -->
    { memberchk(Name, [aggregate, aggregate_all]) },
    !,
    { arg(1, Goal, Given),
      ignore(( aggregation(Template, Result), subsumes_term(Template, Given) ))
    }.
call_specs(_, Name/Arity, _, Specs, []) -->
    { functor(Head, Name, Arity),
      pure(Head)
    },
    !,
    { Head =.. [_|Sorts],
      maplist(declared_spec, Sorts, Specs)
    }.
call_specs(Goal, Name/Arity, KB-_, Specs, []) -->
    (   { predicate_property(KB:Goal, defined) }
    ->  []
    ;   [unknown(Name, Arity)]
    ),
    {   (   predicate_property(KB:Goal, meta_predicate(Head))
        ->  Head =.. [_|Modes]
        ;   length(Modes, Arity)
        ),
        maplist(meta_spec, Modes, Specs)
    }.

aggregation(bag(S), [S]).
aggregation(set(S), [S]).
aggregation(max(_, S), max(_, S)).
aggregation(min(_, S), min(_, S)).

own_spec(Sort, data(Sort)).

opened(Known, Sorts) :-
    (   Known == '$any'
    ->  true
    ;   compound(Known)
    ->  compound_name_arguments(Known, Name, Parts0),
        maplist(opened, Parts0, Parts),
        compound_name_arguments(Sorts, Name, Parts)
    ;   Sorts = Known
    ).

declared_spec(Sort, Spec) :-
    (   nonvar(Sort),
        memberchk(Sort-Spec0, [0-calls([]), calls(Sorts)-calls(Sorts), (+Required)-data(Required)])
    ->  Spec = Spec0
    ;   Spec = data(Sort)
    ).

meta_spec(Mode, Spec) :-
    (   integer(Mode)
    ->  length(Sorts, Mode),
        Spec = calls(Sorts)
    ;   Mode == ^
    ->  Spec = calls([])
    ;   Spec = data(_)
    ).

arguments([], [], [], _, _, _) --> [].
arguments([Spec|Specs], [Arg0|Args0], [Arg|Args], Signed, Position, Scope) -->
    { (   Signed = Name/Arity
      ->  Place = [Name, Arity, Position]
      ;   Place = []
      ),
      Next is Position + 1
    },
    (   { Spec = calls(Sorts) }
    ->  closure(Arg0, Arg, Sorts, Scope)
    ;   { Spec = data(Sort) },
        data(Arg0, Arg, Sort, Place, Scope)
    ),
    arguments(Specs, Args0, Args, Signed, Next, Scope).

closure(Goal0, Goal, Sorts, Scope) -->
    { Sorts == [] ; \+ callable(Goal0) ; Goal0 = _:_ },
    !,
    goal_mentions(Goal0, Goal, Scope).
closure(Parameters0>>Body0, Parameters>>Body, Sorts, Scope) -->
    { is_list(Parameters0),
      same_length(Parameters0, Sorts)
    },
    !,
    parts(Sorts, Parameters0, Parameters, [], Scope),
    goal_mentions(Body0, Body, Scope).
closure(Closure, Closure, _, _) -->
    { Closure = _>>_ },
    !.
closure(Closure0, Closure, Sorts, Scope) -->
    { Closure0 =.. Given0,
      same_length(Sorts, Extra),
      append(Given0, Extra, All0),
      Goal0 =.. All0
    },
    parts(Sorts, Extra, Extra, [], Scope),
    goal_mentions(Goal0, Goal, Scope),
    { Goal =.. All,
      same_length(Sorts, Lacking),
      once(append(Given, Lacking, All)),
      Closure =.. Given
    }.

data(Variable, Variable, Sort, Place, _) -->
    { var(Variable) },
    !,
    [variable(Variable, Sort, Place)].
data([], [], _, _, _) -->
    !.
data(Constant, Slot, Sort, Place, _) -->
    { atomic(Constant) },
    !,
    [name(Constant, Sort, Place, Slot)].
data([Head0|Tail0], [Head|Tail], Sort, Place, Scope) -->
    !,
    { shaped(Sort, [Item]) },
    data(Head0, Head, Item, Place, Scope),
    data(Tail0, Tail, [Item], Place, Scope).
data(Left0-Right0, Left-Right, Sort, Place, Scope) -->
    { atomic(Left0) ; atomic(Right0) },
    !,                                  % A pair, or a name such as ugv-1 that lacks its quotes.
    [hyphened(Left0-Right0, Sort, LeftSort-RightSort)],
    parts([LeftSort, RightSort], [Left0, Right0], [Left, Right], Place, Scope).
data(Term0, Term, Sort, Place, KB-Own) -->
    { compound_name_arguments(Term0, Name, Args0),
      length(Args0, Arity)
    },
    (   { kb_predicate(KB, Name, Arity, evidence, Sorts) }
    ->  { maplist(own_spec, Sorts, Specs),
          (   Sort == '$atom'
          ->  Signed = Name/Arity
          ;   Signed = []
          )
        },
        arguments(Specs, Args0, Args, Signed, 1, KB-Own)
    ;   { length(Sorts, Arity),
          compound_name_arguments(Shape, Name, Sorts),
          shaped(Sort, Shape)
        },
        parts(Sorts, Args0, Args, Place, KB-Own)
    ),
    { compound_name_arguments(Term, Name, Args) }.

parts([], [], [], _, _) --> [].
parts([Sort|Sorts], [Part0|Parts0], [Part|Parts], Place, Scope) -->
    data(Part0, Part, Sort, Place, Scope),
    parts(Sorts, Parts0, Parts, Place, Scope).

shaped(Sort, Shape) :-
    (   Sort == '$any'
    ->  unsorted(Shape)
    ;   ignore(unify_with_occurs_check(Sort, Shape))
    ).

%!  unsorted(?Sorts) is det.
%
%   Bind what is still unknown in Sorts to '$any'.

unsorted(Sorts) :-
    term_variables(Sorts, Unknown),
    maplist(=('$any'), Unknown).

%!  infer_sorts(+Mentions) is det.
%
%   Give all mentions of a variable one sort where that is possible. Declared
%   signatures go first, and so win when a variable is used for two sorts.

infer_sorts(Mentions) :-
    link(Mentions, [_|_]),
    link(Mentions, []),
    maplist(pair_sort, Mentions),
    term_attvars(Mentions, Variables),
    maplist(del_attrs, Variables).

pair_sort(Mention) :-
    (   Mention = hyphened(_, Sort, Shape)
    ->  shaped(Sort, Shape)
    ;   true
    ).

link([], _).
link([Mention|Mentions], Kind) :-
    (   Mention = variable(Variable, Sort, Place),
        subsumes_term(Kind, Place)
    ->  (   get_attr(Variable, crewlog_sorts, Known)
        ->  ignore(unify_with_occurs_check(Known, Sort))
        ;   put_attr(Variable, crewlog_sorts, Sort)
        )
    ;   true
    ),
    link(Mentions, Kind).

%!  goal_ties(+Mentions, -Ties, -Sorts) is det.
%
%   A goal can give a sort to an argument that the rules leave without one, as
%   `target(_, _, X), fragile(X)` does. Sorts are those that it gives, and Ties
%   is a text for assume_ties/2. What is still without a sort becomes '$any'.

goal_ties(Mentions, Ties, Sorts) :-
    findall(Indicator-Given-Sort,
            ( member(unsorted(Indicator, Given, Open), Mentions), sort_in(Open, Sort) ),
            Found),
    findall(Sort, member(_-Sort, Found), Sorts),
    (   Found == []
    ->  Ties = ""
    ;   numbervars(Found, 0, _),
        format(string(Ties), "~q", [Found])
    ),
    maplist(close_sorts, Mentions).

sort_in(Sorts, Sort) :-
    (   atom(Sorts)
    ->  \+ sub_atom(Sorts, 0, _, _, $),
        Sort = Sorts
    ;   compound(Sorts),
        arg(_, Sorts, Part),
        sort_in(Part, Sort)
    ).

close_sorts(Mention) :-
    (   Mention = unsorted(_, _, Open)
    ->  unsorted(Open)
    ;   true
    ).

%!  assume_ties(+Ties, +Own) is det.

assume_ties(Ties, Own) :-
    (   Ties == ''
    ->  true
    ;   term_string(Found, Ties),
        maplist(assume_tie(Own), Found)
    ).

assume_tie(Own, Indicator-Given-_) :-
    memberchk(Indicator-Sorts, Own),
    maplist(shaped, Sorts, Given).

%!  summary(+Mentions, +Bindings, -Summary, -Slots) is det.
%
%   Summary is what Python has to look at, with variables by name. Slots has
%   a Constant-Slot for each name/3 in it. Constants of no sort fill their slots.

summary(Mentions, Bindings, Summary, Slots) :-
    foldl(slot, Mentions, Slots, []),
    convlist(summarised(Bindings), Mentions, Summary).

slot(Mention) -->
    (   { Mention = name(Constant, Sort, _, Slot) }
    ->  ( { nameable(Constant, Sort) } -> [Constant-Slot] ; { Slot = Constant } )
    ;   []
    ).

summarised(_, name(Constant, Sort, Place, _), name(Constant, Sort, Place)) :-
    nameable(Constant, Sort).
summarised(Bindings, variable(Variable, Sort, Place), variable(Name, Sort, Place)) :-
    nonvar(Sort),
    member(Name=Named, Bindings),
    Named == Variable.
summarised(Bindings, hyphened(Term, Sort, _), _) :-
    atom(Sort),
    \+ sub_atom(Sort, 0, _, _, $),
    refuse("~W is a subtraction in Prolog; a name with a hyphen needs single quotes",
           [Term, [variable_names(Bindings)]]).
summarised(_, unknown(Name, Arity), unknown(Name, Arity)).
summarised(_, calls(Name, Arity), calls(Name, Arity)).

nameable(Constant, Sort) :-
    atom(Sort),
    once(( atom(Constant) ; string(Constant) ; integer(Constant) )).

%!  spelled(+Constant, +Sort, +Place, +KB, -Spelled) is det.
%
%   The spelling of one constant, which is kept until the KB has new names.

spelled(Constant, Sort, Place, KB, Spelled) :-
    (   KB:'$spelling'(Constant, Sort, Place, Known)
    ->  Spelled = Known
    ;   nameable(Constant, Sort),
        \+ ( integer(Constant), Sort == '$any' )
    ->  python(spell([name(Constant, Sort, Place)]), [Spelled]),
        ignore(Spelled = Constant),
        assertz(KB:'$spelling'(Constant, Sort, Place, Spelled))
    ;   Spelled = Constant
    ).

%!  ordinary_variable(+Name, +KB) is semidet.
%
%   A variable of this name cannot have been meant as a constant.

ordinary_variable(Name, KB) :-
    (   atom_length(Name, 1)
    ->  true
    ;   spelled(Name, '$variable', [], KB, Name)
    ).

%!  spelled_call(+Goal0, +Sorts, +KB, -Goal) is det.
%
%   Goal0 was put together as the program ran. Goal has its plain arguments spelled.

spelled_call(Goal0, Sorts, KB, Goal) :-
    Goal0 =.. [Name|Args0],
    maplist(spelled_argument(KB), Sorts, Args0, Args),
    Goal =.. [Name|Args].

spelled_argument(KB, Declared, Arg0, Arg) :-
    (   atomic(Arg0),
        declared_spec(Declared, data(Sort)),
        atom(Sort)
    ->  spelled(Arg0, Sort, [], KB, Arg)
    ;   Arg = Arg0
    ).

%!  pure(?Signature) is nondet.
%
%   Built-in predicates that are safe if the goals that they call are, and how
%   sorts pass through them. A goal made of these needs no sandbox to be loaded.

pure((0, 0)).           pure((0 ; 0)).          pure((0 -> 0)).
pure((0 *-> 0)).        pure(\+ 0).             pure(!).
pure(true).             pure(fail).             pure(false).
pure(once(0)).          pure(ignore(0)).        pure(not(0)).
pure(forall(0, 0)).     pure(_ ^ 0).            pure(findall(S, 0, [S])).
pure(bagof(S, 0, [S])). pure(setof(S, 0, [S])). pure(limit(_, 0)).
pure(catch(0, _, 0)).   pure(throw(_)).         pure(repeat).
pure($(0)).             pure($).                pure('|'(0, 0)).
pure(call(0)).          pure(call(calls([S]), S)).
pure(call(calls([S, T]), S, T)).
pure(S = S).            pure(S \= S).           pure(dif(S, S)).
pure(S == S).           pure(S \== S).          pure(_ is _).
pure(S @< S).           pure(S @> S).           pure(S @=< S).
pure(S @>= S).          pure(_ =:= _).          pure(_ =\= _).
pure(_ < _).            pure(_ > _).            pure(_ =< _).
pure(_ >= _).           pure(between(_, _, _)). pure(length(_, _)).
pure(var(_)).           pure(nonvar(_)).        pure(number(_)).
pure(atom(_)).          pure(atom_length(_, _)).
pure(atom_concat(_, _, _)).                     pure(sub_atom(_, _, _, _, _)).
pure(sum_list(_, _)).   pure(max_list(_, _)).   pure(min_list(_, _)).
pure(member(S, [S])).   pure(memberchk(S, [S])).
pure(last([S], S)).     pure(nth0(_, [S], S)).  pure(nth1(_, [S], S)).
pure(sort([S], [S])).   pure(msort([S], [S])).  pure(reverse([S], [S])).
pure(subset([S], [S])).                         pure(permutation([S], [S])).
pure(select(S, [S], [S])).                      pure(delete([S], S, [S])).
pure(append([S], [S], [S])).                    pure(subtract([S], [S], [S])).
pure(union([S], [S], [S])).                     pure(intersection([S], [S], [S])).
pure(include(calls([S]), [S], [S])).            pure(exclude(calls([S]), [S], [S])).
pure(maplist(calls([S]), [S])).                 pure(maplist(calls([S, T]), [S], [T])).
