:- module(crewlog_goals, []).
:- set_module(base(system)).
:- set_prolog_flag(optimise, true).
:- use_module(library(apply), [include/3, maplist/3]).
:- use_module(library(lists), [append/3, member/2]).
:- use_module(bridge).
:- use_module(catalogue).
:- use_module(program, []).
:- use_module(reader).
:- use_module(sorts).
:- autoload(grounding, [ground_program/3]).
:- autoload(guard, [guarded/4]).
:- autoload(library(pairs), [pairs_keys_values/3]).
:- autoload(library(wfs), [call_delays/2]).
:- autoload(open_answers, [described/3]).
:- autoload(proofs, [proof/2]).

/** <module> Asking goals

A goal is read, spelled and guarded once, and kept as a clause of its KB. Each
predicate that Python calls has its result as a last argument.
*/

%!  prepare(+KB, +Id, +Text, +Parameters, +Mode, -Prepared) is det.
%
%   Keep a goal that takes values for the variables named in Parameters and gives
%   those of the others. Prepared is their names, and the sort and place of each
%   parameter. A `trusted` goal is crewlog's own, and means the library's predicates
%   whatever KB defines. Others are `plain`, or `proved` to give their proof as well.

prepare(KB, Id, Text, Parameters, Mode, Names-Sorts) :-
    b_setval(crewlog_kb, KB),
    ( Mode == trusted -> Module = crewlog_library ; Module = KB ),
    read_goal(Text, Module, Spelled, Bindings, Summary, Slots),
    spell(Summary, KB, Slots, Doubts),
    ( ( Mode == trusted ; Doubts == [] ) -> true ; python(spell(Doubts), _) ),
    runnable(Mode, KB, Spelled, Goal, More),
    maplist(named(Bindings), Parameters, Inputs),
    maplist(parameter_sort(Summary), Parameters, Sorts),
    append(Bindings, More, All),
    outputs(All, Parameters, Names, Outputs),
    compound_name_arguments(Answer, answer, Outputs),
    assertz(KB:('$goal'(Id, Inputs, Names, Answer) :- Goal)).

%   runnable(+Mode, +KB, +Spelled, -Goal, -More): More is what Goal gives besides its variables.

runnable(trusted, _, Goal, crewlog_library:Goal, []).
runnable(plain, KB, Spelled, Goal, More) :-
    guarded(Spelled, KB, later, Guarded),
    with_truth(KB, Guarded, Goal, More).
runnable(proved, KB, Spelled, Goal, [proof=Proof|More]) :-
    guarded(Spelled, KB, later, _),     % The proof checks each call again as it makes it.
    with_truth(KB, crewlog_goals:proof(KB:call(Spelled), Proof), Goal, More).

read_goal(Text, Module, Spelled, Bindings, Summary, Slots) :-
    text_term(Text, Module, Written, Bindings),
    goal_mentions(Written, Spelled, Module-[], Mentions, []),
    infer_sorts(Mentions),
    goal_ties(Mentions, Ties, Sorts),
    summary(Mentions, Bindings, Summary0, Slots),
    (   Sorts == []
    ->  Summary = Summary0
    ;   Summary = [ties(Ties, Sorts)|Summary0]
    ).

%   spell(+Summary, +KB, +Slots, -Doubts) leaves what Python may have to refuse.

spell([], _, [], []).
spell([Mention|Summary], KB, Slots0, Doubts0) :-
    (   Mention = name(Constant, Sort, Place)
    ->  Slots0-Doubts0 = [_-Spelled|Slots]-Doubts,
        spelled(Constant, Sort, Place, KB, Spelled)
    ;   Mention = variable(Name, _, _),
        ordinary_variable(Name, KB)
    ->  Slots0-Doubts0 = Slots-Doubts
    ;   Slots0-Doubts0 = Slots-[Mention|Doubts]
    ),
    spell(Summary, KB, Slots, Doubts).

%!  goal_summary(+KB, +Text, -Summary) is det.

goal_summary(KB, Text, Summary) :-
    read_goal(Text, KB, _, _, Summary, _).

parameter_sort(Summary, Name, Sort-Place) :-
    (   member(variable(Name, Sort, Place), Summary),
        Place \== []
    ->  true
    ;   Place = [],
        ignore(memberchk(variable(Name, Sort, _), Summary))
    ).

%   Where there are tables an answer may be undefined.

with_truth(KB, Goal0, Goal, More) :-
    (   KB:'$setting'(tabled(_))
    ->  Goal-More = (crewlog_goals:truth(Goal0, Truth))-[truth=Truth]
    ;   Goal-More = Goal0-[]
    ).

truth(Goal, Truth) :-
    current_kb(KB),
    call_delays(KB:Goal, Delays),
    (   Delays == true
    ->  Truth = true
    ;   Truth = undefined
    ).

named(Bindings, Name, Variable) :-
    (   memberchk(Name=Variable, Bindings)
    ->  true
    ;   refuse("the goal has no variable ~w", [Name])
    ).

outputs([], _, [], []).
outputs([Name=Variable|Bindings], Parameters, Names0, Outputs0) :-
    (   ( sub_atom(Name, 0, 1, _, '_') ; memberchk(Name, Parameters) )
    ->  outputs(Bindings, Parameters, Names0, Outputs0)
    ;   Names0-Outputs0 = [Name|Names]-[Variable|Outputs],
        outputs(Bindings, Parameters, Names, Outputs)
    ).

%!  forget_goals(+KB, -Done) is det.
%!  forget_rows(+KB, -Done) is det.
%
%   Drop all that was worked out from the KB as it was, or only what Python computed.

forget_goals(KB, Done) :-
    retractall(KB:'$goal'(_, _, _, _)),
    retractall(KB:'$spelling'(_, _, _, _)),
    forget_rows(KB, Done).

forget_rows(KB, true) :-
    forget_replies(KB).


                 /*******************************
                 *          ALL AT ONCE         *
                 *******************************/

%!  answers(+KB, +Id, +Inputs, +Limit, -Table) is det.
%
%   Table is the number of answers, a column for each variable and, if any answer
%   has variables left in it, one of constraints; see open_answers.pl.

answers(KB, Id, Inputs, Limit, [Count|Columns]) :-
    b_setval(crewlog_kb, KB),
    as_one_goal(findall(Answer, first(count(Limit), KB, Id, Inputs, Answer), Found)),
    (   ground(Found)
    ->  Answers = Found
    ;   once(clause(KB:'$goal'(Id, _, Names, _), _)),
        maplist(described(Names), Found, Answers)
    ),
    length(Answers, Count),
    columns(Answers, 1, Columns).

%   What Goal prints goes to standard error, clear of any answers. Its tables
%   last no longer than it does, so that none is stale in this thread or another.

as_one_goal(Goal) :-
    (   nested                          % The goal that waits for it sees to both.
    ->  call(Goal)
    ;   current_output(Output),
        setup_call_cleanup(set_output(user_error), Goal, ( set_output(Output), drop_tables ))
    ).

drop_tables :-
    current_kb(KB),
    forall(KB:'$setting'(tables_in(Module)), abolish_module_tables(Module)).

first(Counter, KB, Id, Inputs, Answer) :-
    KB:'$goal'(Id, Inputs, _, Answer),
    arg(1, Counter, Left),
    (   Left > 1
    ->  Fewer is Left - 1,
        nb_setarg(1, Counter, Fewer)
    ;   !
    ).

columns(Answers, Position, Columns) :-
    (   Answers = [Answer|_],
        arg(Position, Answer, _)
    ->  column(Answers, Position, Values, atoms, Kind),
        packed(Kind, Values, Column),
        Columns = [Column|Rest],
        Next is Position + 1,
        columns(Answers, Next, Rest)
    ;   Columns = []
    ).

column([], _, [], Kind, Kind).
column([Answer|Answers], Position, [Value|Values], Kind0, Kind) :-
    arg(Position, Answer, Value),
    (   atom(Value)
    ->  column(Answers, Position, Values, Kind0, Kind)
    ;   column(Answers, Position, Values, terms, Kind)
    ).

%   Names cross over twice as fast when joined into one text.

packed(Kind, Values, Column) :-
    (   Kind == atoms,
        Values = [_, _|_],
        atomics_to_string(Values, All),
        \+ sub_string(All, _, _, _, "|")
    ->  atomics_to_string(Values, "|", Column)
    ;   Column = Values
    ).


                 /*******************************
                 *        ONE AT A TIME         *
                 *******************************/

%!  open_stream(+KB, +Stream, +Id, +Inputs, -Number) is det.
%
%   Start the goal in an engine of its own, whose thread Number takes the ticks.

open_stream(KB, Stream, Id, Inputs, Number) :-
    current_prolog_flag(stack_limit, Limit),
    engine_create(Values-Last, stream(KB, Id, Inputs, Values, Last), Engine, [stack_limit(Limit)]),
    thread_property(Engine, id(Number)),
    assertz(KB:'$stream'(Stream, Engine)).

stream(KB, Id, Inputs, Values, Last) :-
    b_setval(crewlog_kb, KB),
    b_setval(crewlog_in_python, false),
    set_output(user_error),
    resume,
    call_cleanup(KB:'$goal'(Id, Inputs, Names, Found), Last = true),
    (   ground(Found)
    ->  Answer = Found
    ;   described(Names, Found, Answer)
    ),
    compound_name_arguments(Answer, _, Values),
    (   true
    ;   resume,
        fail
    ).

resume :-
    engine_fetch(Door),
    nb_setval(crewlog_door, Door).

%!  next_answer(+KB, +Stream, -Next) is det.
%
%   Next is Values-Last, where Last is `true` if no more can follow, or `end`.

next_answer(KB, Stream, Next) :-
    KB:'$stream'(Stream, Engine),
    b_getval(crewlog_door, Door),
    (   engine_post(Engine, Door, Answer)
    ->  Next = Answer
    ;   Next = end
    ).

%!  close_stream(+KB, +Stream, -Done) is det.

close_stream(KB, Stream, true) :-
    forall(retract(KB:'$stream'(Stream, Engine)), engine_destroy(Engine)).


                 /*******************************
                 *           GROUNDING          *
                 *******************************/

%!  grounded(+KB, +Id, +Inputs, +Asked, -Reply) is det.
%
%   The kept goal is `call(Goal), call(Given)`. Reply has the ground program and
%   the answers of the `goal`, of `any` answer to it, or of the KB's `queries`.

grounded(KB, Id, Inputs, Asked, [Program, Answers]) :-
    b_setval(crewlog_kb, KB),
    forget_replies(KB),                 % So that Python sees all that the program rests on.
    once(clause(KB:'$goal'(Id, Inputs, Names, Answer), Body)),
    ignore(Body = _:truth(Plain, _)),
    ignore(Plain = Body),
    Plain = (call(Goal), call(Given)),
    compound_name_arguments(Answer, _, Values),
    pairs_keys_values(Bindings, Names, Values),
    include(occurs_in(Goal), Bindings, Shown),
    memberchk(Asked-Question,
              [goal-goal(Shown, Goal, Given), any-goal([], Goal, Given), queries-queries(Given)]),
    as_one_goal(ground_program(Question, Answers, Program)).

occurs_in(Goal, _-Variable) :-
    free_variables(Variable, Goal, []).
