:- module(crewlog_grounding,
          [ ground_program/3            % +Question, -Answers, -Program
          ]).
:- set_module(base(system)).
:- set_prolog_flag(optimise, true).
:- use_module(library(apply), [maplist/2, maplist/3, maplist/4]).
:- use_module(library(lists), [member/2, same_length/2, sum_list/2]).
:- use_module(library(pairs), [group_pairs_by_key/2]).
:- use_module(bridge).
:- use_module(catalogue).
:- use_module(guard, [checked/1, extended/3, guarded_now/2, has_guarded_goals/3]).
:- use_module(program).

/** <module> From a goal to the ground program that it rests on

This runs a goal as if every uncertain fact might hold, and notes each proof
step as a ground rule. Calls of rules are tabled, so recursion may go round
cycles, and a step that many proofs share is noted once.

An atom is a positive integer, and its negation the negative one. What holds for
sure is left out of the rules. The goals that come here have been guarded.

A scope is scope(Run, Clause, Kept). Run is a trie that numbers the atoms,
Clause is the reference of the rule to blame for an error, and the variables of
Kept are those that the caller needs.
*/

:- thread_local noted/2.
:- table table_answer/4.

%!  ground_program(+Question, -Answers, -Program) is det.
%
%   For the Question goal(Template, Goal, Given), Answers has each instance of
%   Template for which Goal may hold. A ground Template always has one. The same
%   goes for without_evidence(Template, Goal, Given). For queries(Given), Answers
%   has a [query-Goal] for each answer to the KB's query/1. Program is a list of:
%
%     - question(Atom, GivenAtom), for each answer in turn
%     - evidence(Literal, ClauseId)
%     - rule(Atom, Literals)
%     - choice(Atoms, Probabilities, Heads, ClauseId), of which at most one holds
%     - attempt(Atom, Robot, Process, Context)
%     - can(Atom), for an attempt at work that can/2 says its robot does
%     - unstaffed(Robot, Process, Context), for an attempt that no robot may make
%     - left_out(Mass), the probability of guesses that were too unlikely to follow

ground_program(Question, Answers, Program) :-
    ( nb_current(crewlog_grounding, true) -> Nested = true ; Nested = false ),
    b_setval(crewlog_grounding, true),
    setup_call_cleanup(
        ( trie_new(Run), trie_insert(Run, atoms, 0) ),
        catch(once(( answers(Question, Run, Answers), findall(Item, noted(Run, Item), Program) )),
              '$uncertain'(Fact),
              refuse("~q is uncertain, so it cannot come before a cut, or inside a call \c
                      that needs its answers in order, such as once/1 or best/2", [Fact])),
        finish(Run, Nested)),
    b_setval(crewlog_grounding, Nested).

finish(Run, Nested) :-
    retractall(noted(Run, _)),
    trie_destroy(Run),
    (   Nested == true
    ->  true
    ;   abolish_module_tables(crewlog_grounding)
    ).

answers(goal(Template, Goal, Given), Run, Answers) :-
    answers(without_evidence(Template, Goal, Given), Run, Answers),
    evidence(Run).
answers(queries(Given), Run, Answers) :-
    findall([query-Answer],
            (   stated(query(Query), Run, Clause),
                stated_goal(Query, scope(Run, Clause, []), Goal),
                answers(without_evidence(Query, Goal, Given), Run, Instances),
                member(Answer, Instances)
            ),
            Answers),
    evidence(Run).
answers(without_evidence(Template, Goal, Given), Run, Answers) :-
    Scope = scope(Run, none, Template),
    alternatives(Goal, Scope, Found),
    (   Found == [],
        ground(Template)
    ->  Pairs = [Template-false]
    ;   Pairs = Found
    ),
    findall(Template, ( member(Template-Truth, Pairs), question(Truth, Given, Scope) ), Answers).

question(Truth, Given, Scope) :-
    Scope = scope(Run, _, _),
    truth(Given, Scope, Condition),
    maplist(as_atom(Run), [Truth, Condition], [Atom, GivenAtom]),
    note(Run, question(Atom, GivenAtom)).

evidence(Run) :-
    forall(( stated(evidence(Goal), Run, Clause), Value = true
           ; stated(evidence(Goal, Value), Run, Clause)
           ),
           observe(Goal, Value, scope(Run, Clause, []))).

observe(Goal0, Value, Scope) :-
    Scope = scope(Run, Clause, _),
    (   ground(Goal0-Value),
        memberchk(Value-Sign, [true-1, false-(-1)])
    ->  stated_goal(Goal0, Scope, Goal),
        truth(Goal, Scope, Truth),
        as_atom(Run, Truth, Atom),
        Literal is Sign * Atom,
        in_kb('$origin'(Id, Clause)),
        note(Run, evidence(Literal, Id))
    ;   blame(Scope, "evidence is a goal with no variables, and true or false", [])
    ).

stated_goal(Written, Scope, Goal) :-
    guarded_now(Written, Goal),
    current_kb(KB),
    (   predicate_property(KB:Written, defined)
    ->  true
    ;   functor(Written, Name, Arity),
        blame(Scope, "unknown predicate ~q", [Name/Arity])
    ).

stated(Head, Run, Clause) :-
    current_kb(KB),
    functor(Head, Name, Arity),
    KB:'$own'(Name, Arity, _),
    clause(KB:Head, Body, Clause),
    alternatives(Body, scope(Run, Clause, Head), Pairs),
    member(Head-Truth, Pairs),
    (   Truth == true
    ->  true
    ;   blame(scope(Run, Clause, _), "~w/~w cannot itself be uncertain", [Name, Arity])
    ).


                 /*******************************
                 *            BODIES            *
                 *******************************/

%   proof(+Goal, +Scope)// gives the literals of each proof, from left to right.

proof(Goal, Scope) -->
    step(Goal, [], Scope).

steps([], _) --> [].
steps([Goal|Goals], Scope) -->
    step(Goal, Goals, Scope).

step(true, Goals, Scope) -->
    !,
    steps(Goals, Scope).
step((First, Second), Goals0, Scope) -->
    !,
    { conjuncts(Second, Goals, Goals0) },
    step(First, Goals, Scope).
step((Either ; Or), Goals, Scope) -->
    !,
    (   { Either = (If -> Then) }
    ->  conditional(If, Then, Or, Goals, Scope)
    ;   { Either = (If *-> Then) }
    ->  step((If, Then ; \+ If, Or), Goals, Scope)
    ;   ( proof(Either, Scope, Goals) ; proof(Or, Scope, Goals) ),
        shared(Goals, Scope)
    ).
step((If -> Then), Goals, Scope) -->
    !,
    conditional(If, Then, fail, Goals, Scope).
step(\+ Goal, Goals, Scope) -->
    !,
    { truth(Goal, Scope, Truth) },
    negation(Truth),
    steps(Goals, Scope).
step(Module:Goal, Goals, Scope) -->
    !,
    (   { Module == crewlog_guard, Goal =.. [checked, Closure|Arguments] }
    ->  { extended(Closure, Arguments, Called) -> true ; checked(Closure) },
        { guarded_now(Called, Guarded) },
        step(Guarded, Goals, Scope)
    ;   { current_kb(Module) }
    ->  step(Goal, Goals, Scope)
    ;   { Module:Goal },
        steps(Goals, Scope)
    ).
step(Goal, Goals, Scope) -->
    { current_kb(KB),
      functor(Goal, Name, Arity)
    },
    (   { grounded(Name, Arity, KB, How) }
    ->  { keeping(Goals, Scope, Wider) },
        called(How, Goal, KB, Wider),
        ( { ground(Goals) } -> steps(Goals, Scope) ; shared(Goals, Scope) )
    ;   {   unfolded(Goal, Body), has_guarded_goals(Name, Arity, KB)
        ;   selection(Goal, Body), \+ KB:'$own'(Name, Arity, _)
        }
    ->  step(Body, Goals, Scope)
    ;   { KB:Goal },
        steps(Goals, Scope)
    ).

proof(Goal, Scope, Later) -->
    { keeping(Later, Scope, Wider) },
    proof(Goal, Wider).

keeping(Later, scope(Run, Clause, Kept), scope(Run, Clause, Kept-Later)).

conjuncts(Goal) -->
    (   { Goal = (First, Second) }
    ->  conjuncts(First),
        conjuncts(Second)
    ;   [Goal]
    ).

unfolded(not(Goal), \+ Goal).
unfolded(tnot(Goal), \+ Goal).
unfolded(forall(Condition, Action), \+ ( Condition, \+ Action )).
unfolded(_^Goal, Goal).
unfolded($(Goal), Goal).
unfolded(Call, Goal) :-
    Call =.. [call, Closure|Arguments],
    extended(Closure, Arguments, Goal).
unfolded(maplist(Closure, List), Body) :-
    is_list(List),
    (   List = [Item|Items]
    ->  Body = ( call(Closure, Item), maplist(Closure, Items) )
    ;   Body = true
    ).

selection(select_uniform(Id, Items, Item, Rest), select_weighted(Id, Ones, Items, Item, Rest)) :-
    once(same_length(Items, Ones)),
    maplist(=(1), Ones).
selection(select_weighted(Id, Pairs, Item, Rest), select_weighted(Id, Weights, Items, Item, Rest)) :-
    ignore(maplist(weighted, Pairs, Weights, Items)).

weighted((Weight, Item), Weight, Item).

%   A condition is ordinary Prolog, unless that meets an uncertain fact.

conditional(If, Then, Else, Goals, Scope) -->
    { catch(( in_kb(If) -> Branch = Then ; Branch = Else ), '$uncertain'(Fact), true) },
    (   { var(Fact) }
    ->  step(Branch, Goals, Scope)
    ;   { ground(If) }
    ->  step((If, Then ; \+ If, Else), Goals, Scope)
    ;   { blame(Scope, "~q is uncertain, so the condition of -> can have no variables; \c
                        *-> takes every answer", [Fact]) }
    ).

%   The rest of a body is proved once, for all the proofs of its beginning, if it is
%   long or has variables of its own. Else the proofs of the two parts would multiply.

shared(Goals, Scope) -->
    (   { Scope = scope(_, _, Kept),
          free_variables(Goals, Kept, Local),
          ( Local = [_|_] ; Goals = [_, _, _|_] ),
          term_attvars(Kept-Goals, [])
        }
    ->  through_table(rest(Goals), Local, Scope)
    ;   steps(Goals, Scope)
    ).

%   A table is called by number, so that its answers bind only the variables that are
%   needed. All proofs that differ in the Local ones are then one answer.

through_table(Call, Local, scope(Run, Clause, _)) -->
    { free_variables(Call, Local, Needed),
      numbered(Run, table(Needed, Call), Number, New),
      ( New == true -> trie_insert(Run, Number, table(Needed, Call, Clause)) ; true ),
      table_answer(Run, Number, Needed, Truth)
    },
    literal(Truth).

table_answer(Run, Number, Needed, Truth) :-
    trie_lookup(Run, Number, table(Needed, Call, Clause)),
    table_proof(Call, scope(Run, Clause, Needed), Literals, []),
    concluded(Literals, Run, Number-Needed, Truth).

table_proof(rule(Goal), Scope) -->
    { current_kb(KB) },
    by_clause(Goal, KB, Scope).
table_proof(rest([Goal|Goals]), Scope) -->
    % What follows a test, such as that two robots differ, may depend on fewer of them.
    (   { ground(Goal), \+ ground(Goals) }
    ->  proof(Goal, Scope),
        shared(Goals, Scope)
    ;   step(Goal, Goals, Scope)
    ).


                 /*******************************
                 *             CALLS            *
                 *******************************/

%   grounded(+Name, +Arity, +KB, -How) fails for a predicate that is just called.

grounded(Name, Arity, KB, How) :-
    (   KB:'$grounded'(Name, Arity, Known)
    ->  Known \== natively,
        How = Known
    ;   built_in(Name, Arity),
        \+ KB:'$own'(Name, Arity, _),
        \+ KB:'$relation'(Name, Arity, _)
    ->  How = built_in
    ).

built_in('$choice', 3).
built_in(attempt, 2).
built_in(attempt, 3).
built_in(likely, 1).
built_in(select_weighted, 5).
built_in(findall, 3).

called(by_clause, Goal, KB, Scope) -->
    by_clause(Goal, KB, Scope).
called(tabled, Goal, KB, Scope) -->
    (   { term_attvars(Goal, []) }
    ->  { Scope = scope(_, _, Kept),
          free_variables(Goal, Kept, Local)
        },
        through_table(rule(Goal), Local, Scope)
    ;   by_clause(Goal, KB, Scope)
    ).
called(built_in, Goal, KB, Scope) -->
    built_in(Goal, KB, Scope).

%   What comes before a cut is ordinary Prolog.

by_clause(Head, KB, scope(Run, _, Kept)) -->
    { clause(KB:Head, Body, Clause),
      conjuncts(Body, Goals, [])
    },
    (   { memberchk(!, Goals) }
    ->  { before_cuts(Goals, KB, Rest) },
        !,
        { after_cuts(Rest, KB, Last) },
        steps(Last, scope(Run, Clause, Kept))
    ;   steps(Goals, scope(Run, Clause, Kept))
    ).

before_cuts([Goal|Goals], KB, Rest) :-
    (   Goal == !
    ->  Rest = Goals
    ;   KB:Goal,
        before_cuts(Goals, KB, Rest)
    ).

after_cuts(Goals, KB, Last) :-
    (   memberchk(!, Goals)
    ->  once(before_cuts(Goals, KB, Rest)),
        after_cuts(Rest, KB, Last)
    ;   Last = Goals
    ).

built_in('$choice'(Id, Index, Variables), KB, Scope) -->
    { Scope = scope(Run, _, _),
      (   trie_lookup(Run, choice(Id, Variables), First)
      ->  true
      ;   KB:'$alternatives'(Id, Variables, Expressions, Heads),
          new_choice(Id, Expressions, Heads, Scope, First),
          trie_insert(Run, choice(Id, Variables), First)
      ),
      Atom is First + Index
    },
    [Atom].
built_in(attempt(Robot, Process), KB, Scope) -->
    built_in(attempt(Robot, Process, []), KB, Scope).
built_in(attempt(Robot, Process, Written), KB, Scope) -->
    { Scope = scope(Run, _, _),
      (   is_list(Written),
          ground(Written)
      ->  sort(Written, Context)
      ;   blame(Scope, "the context of an attempt is a list of Key=Value, with no variables", [])
      ),
      (   clause(KB:cannot(_, _, _), _)
      ->  once(crewlog_library:context_in_rules(Context, Spelled))
      ;   Spelled = Context
      ),
      (   crewlog_library:eligible(Robot, Process, Spelled)
      *-> numbered(Run, attempt(Robot, Process, Context), Atom, New),
          ( New == true -> note(Run, attempt(Atom, Robot, Process, Context)) ; true ),
          ( New == true, crewlog_library:can(Robot, Process) -> note(Run, can(Atom)) ; true )
      ;   note(Run, unstaffed(Robot, Process, Context)),
          fail
      )
    },
    [Atom].
built_in(likely(Fact), _, scope(Run, _, _)) -->
    { numbered(Run, guesses(Fact), _, First),
      crewlog_library:likely_guesses(Fact, Guesses, Mass),
      ( First == true, Mass > 0 -> note(Run, left_out(Mass)) ; true ),
      member([Fact, Same, Probability], Guesses)
    },
    (   { Probability =:= 1 }
    ->  []
    ;   { ignore(Same = Fact),
          coin(Run, likely(Same), Probability, Atom)
        },
        [Atom]
    ).
built_in(select_weighted(Id, Weights, Items, Item, Rest), _, Scope) -->
    {   ground(Id-Items-Weights),
        same_length(Items, Weights),
        forall(member(Weight, Weights), ( number(Weight), Weight >= 0 ))
    ->  Scope = scope(Run, _, _)
    ;   blame(Scope, "a selection takes a name, and items that each have a weight of 0 or more, \c
                      with no variables", [])
    },
    selected(Weights, Items, Id, Run, Item, Rest).
built_in(findall(Template, Goal, List), KB, scope(Run, Clause, _)) -->
    (   { catch(findall(Template, KB:Goal, Found), '$uncertain'(_), fail) }
    ->  { List = Found }
    ;   { alternatives(Goal, scope(Run, Clause, Template-Goal), Pairs) },
        sublist(Pairs, List)
    ).

%   As in ProbLog, a coin is tossed for each item in turn until one is taken.

selected([Weight|Weights], [First|Others], Id, Run, Item, Rest) -->
    { sum_list([Weight|Weights], Total),
      Total > 0,
      Share is float(Weight / Total),
      coin(Run, select_weighted(Id, [Weight|Weights], [First|Others], First, Others), Share, Taken)
    },
    (   { Item-Rest = First-Others },
        [Taken]
    ;   { Rest = [First|Later] },
        negation(Taken),
        selected(Weights, Others, Id, Run, Item, Later)
    ).

%   An uncertain fact that no clause of the KB states.

coin(Run, Fact, Probability, Atom) :-
    numbered(Run, Fact, Atom, New),
    ( New == true -> note(Run, choice([Atom], [Probability], [Fact], _)) ; true ).

sublist([], []) --> [].
sublist([(Item-_)-Truth|Pairs], List) -->
    (   { List = [Item|Items] },
        literal(Truth),
        sublist(Pairs, Items)
    ;   negation(Truth),
        sublist(Pairs, List)
    ).

new_choice(Id, Expressions, Heads, Scope, First) :-
    (   ground(Expressions-Heads)
    ->  maplist(evaluated, Expressions, Probabilities)
    ;   blame(Scope, "the heads and probabilities still have variables when it is used", [])
    ),
    (   probability_fault(Probabilities, Format, Arguments)
    ->  blame(Scope, Format, Arguments)
    ;   true
    ),
    Scope = scope(Run, _, _),
    findall(Atom, ( member(_, Heads), new_atom(Run, Atom) ), Atoms),
    Atoms = [First|_],
    note(Run, choice(Atoms, Probabilities, Heads, Id)).

evaluated(Expression, Value) :-
    (   number(Expression)
    ->  Value is float(Expression)
    ;   catch(checked(Value is float(Expression)), error(type_error(_, _), _), Value = Expression)
    ).


                 /*******************************
                 *             ATOMS            *
                 *******************************/

%   A truth is `true`, `false`, or the literal that decides it.

literal(Truth) -->
    ( { Truth == true } -> [] ; [Truth] ).

negation(Truth) -->
    (   { integer(Truth) }
    ->  { Literal is -Truth },
        [Literal]
    ;   { Truth == false }
    ).

%!  truth(+Goal, +Scope, -Truth) is det.
%
%   Whether Goal has any answer. It binds nothing.

truth(Goal, scope(Run, Clause, _), Truth) :-
    (   alternatives(Goal, scope(Run, Clause, []), [_-Found])
    ->  Truth = Found
    ;   Truth = false
    ).

%!  alternatives(+Goal, +Scope, -Pairs) is det.
%
%   Pairs has an Instance-Truth for each instance of the scope's Kept, in
%   standard order. That takes all answers, which a table cannot give to a call
%   that it is waiting for: then Goal depends on its own negation.

alternatives(Goal, Scope, Pairs) :-
    Scope = scope(Run, _, Kept),
    catch(findall(Key-(Kept-Literals), ( proof(Goal, Scope, Literals, []), key(Kept, Key) ), Found),
          error(existence_error(reset, _), _),
          blame(Scope, "~q depends on its own negation, or on the list of its own answers", [Goal])),
    keysort(Found, Sorted),
    group_pairs_by_key(Sorted, Groups),
    maplist(disjunction(Run), Groups, Pairs).

key(Term, Key) :-
    copy_term_nat(Term, Key),
    numbervars(Key, 0, _).

disjunction(Run, _-Proofs, Instance-Truth) :-
    Proofs = [Instance-_|_],
    (   memberchk(_-[], Proofs)
    ->  Truth = true
    ;   Proofs = [_-[Only]]
    ->  Truth = Only
    ;   new_atom(Run, Truth),
        forall(member(_-Literals, Proofs), note(Run, rule(Truth, Literals)))
    ).

as_atom(Run, Truth, Atom) :-
    (   integer(Truth),
        Truth > 0
    ->  Atom = Truth
    ;   numbered(Run, truth(Truth), Atom, New),
        (   New == true,
            Truth \== false
        ->  literal(Truth, Literals, []),
            note(Run, rule(Atom, Literals))
        ;   true
        )
    ).

concluded([], _, _, true).
concluded([Literal|Literals], Run, Answer, Atom) :-
    numbered(Run, Answer, Atom, _),
    note(Run, rule(Atom, [Literal|Literals])).

numbered(Run, Key, Atom, New) :-
    (   trie_lookup(Run, Key, Known)
    ->  Atom-New = Known-false
    ;   new_atom(Run, Atom),
        trie_insert(Run, Key, Atom),
        New = true
    ).

new_atom(Run, Atom) :-
    trie_lookup(Run, atoms, Last),
    Atom is Last + 1,
    trie_update(Run, atoms, Atom).

note(Run, Item) :-
    assertz(noted(Run, Item)).

blame(scope(_, Clause, _), Format, Arguments) :-
    (   in_kb('$origin'(Id, Clause))
    ->  python(cited(Id), Cited),
        format(string(Message), Format, Arguments),
        refuse("~w: ~w", [Cited, Message])
    ;   refuse(Format, Arguments)
    ).
