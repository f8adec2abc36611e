:- module(crewlog_guard,
          [ guarded/4,                  % +Goal0, +KB, +When, -Goal
            guarded_now/2,              % +Goal0, -Goal
            checked/1,                  % +Goal
            extended/3,                 % +Closure, +Arguments, -Goal
            has_guarded_goals/3         % +Name, +Arity, +KB
          ]).
:- set_module(base(system)).
:- set_prolog_flag(optimise, true).
:- use_module(library(apply), [maplist/2, maplist/3, maplist/4]).
:- use_module(library(lists), [append/3, member/2]).
:- use_module(bridge).
:- use_module(catalogue).
:- use_module(sorts, [pure/1, spelled_call/4]).
:- autoload(library(aggregate), [aggregate_all/3]).
:- autoload(arithmetic, [bounded/1, with_bounds/3]).
:- autoload(sandboxed, [call_if_safe/1, sandbox_verdict/2]).
:- autoload(text_io, [text_call/2]).

/** <module> Making a user's goal safe to call

Every call that is written out is checked here, once. A call that is not known
until the goal runs is handed to checked/1, which does the same then. So each
predicate is judged on its own, given that the goals which it calls are safe.

With the sandbox off nothing is refused, but the calls that could crash or stall
the host are still kept within limits.

A scope is scope(KB, Module, When). Module is where predicates are looked up,
and When is `now` if the goal is about to be called, `later` for a question that
is kept, or rule(Id) for the body of a rule.
*/

%!  guarded(+Goal0, +KB, +When, -Goal) is det.
%
%   Goal does what Goal0 does, safely. A rule's unsafe call is refused only when
%   it is reached, and is noted as the setting unsafe(Id, Message).
%
%   @error '$unsafe'/1 if KB is sandboxed and a question makes an unsafe call.

guarded(Goal0, KB, When, Goal) :-
    goal(Goal0, scope(KB, KB, When), Goal).

%!  guarded_now(+Goal0, -Goal) is det.
%
%   As guarded/4, for a goal that is about to be called in the current KB.

guarded_now(Goal0, Goal) :-
    (   unknown_yet(Goal0)
    ->  throw(error(instantiation_error, context(system:call/1, _)))
    ;   current_kb(KB),
        goal(Goal0, scope(KB, KB, now), Goal)
    ).

%!  checked(+Goal) is nondet.
%!  checked(+Closure, ?Argument, ...) is nondet.
%
%   As call/N in the current KB, once the goal is known to be safe.

checked(Goal0) :-
    guarded_now(Goal0, Goal),
    in_kb(Goal).

checked(Closure, A) :-                      applied(Closure, [A]).
checked(Closure, A, B) :-                   applied(Closure, [A, B]).
checked(Closure, A, B, C) :-                applied(Closure, [A, B, C]).
checked(Closure, A, B, C, D) :-             applied(Closure, [A, B, C, D]).
checked(Closure, A, B, C, D, E) :-          applied(Closure, [A, B, C, D, E]).
checked(Closure, A, B, C, D, E, F) :-       applied(Closure, [A, B, C, D, E, F]).
checked(Closure, A, B, C, D, E, F, G) :-    applied(Closure, [A, B, C, D, E, F, G]).

applied(Closure, Arguments) :-
    (   extended(Closure, Arguments, Goal)
    ->  checked(Goal)
    ;   checked(Closure)                % For its error.
    ).

extended(Closure, Extra, Goal) :-
    callable(Closure),
    (   Closure = Module:Inner
    ->  Goal = Module:Extended,
        extended(Inner, Extra, Extended)
    ;   Closure =.. Given,
        append(Given, Extra, All),
        Goal =.. All
    ).

%   As checked/3, for the body of a grammar rule.

parsed(Body, List, Rest) :-
    (   unknown_yet(Body)
    ->  checked(Body)
    ;   grammar_goal(Body, List, Rest, Goal),
        checked(Goal)
    ).

grammar_goal(Body, List, Rest, (List = Before, Goal, After = Rest)) :-
    dcg_translate_rule((body --> Body), (body(Before, After) :- Goal)).

unknown_yet(Goal) :-
    (   var(Goal)
    ->  true
    ;   Goal = Module:Inner,
        ( var(Module) -> true ; unknown_yet(Inner) )
    ).


                 /*******************************
                 *           REWRITING          *
                 *******************************/

goal(Goal0, Scope, Goal) :-
    (   unknown_yet(Goal0)
    ->  Goal = crewlog_guard:checked(Goal0)
    ;   Goal0 = Module:Inner
    ->  qualified(Module, Inner, Scope, Goal)
    ;   compiled_inline(Goal0, Same)
    ->  ( Same = crewlog_guard:_ -> Goal = Same ; goal(Same, Scope, Goal) )
    ;   callable(Goal0)
    ->  functor(Goal0, Name, Arity),
        treatment(Name, Arity, Scope, Treatment),
        treated(Treatment, Goal0, Scope, Goal)
    ;   Goal = Goal0
    ).

%   Prolog's compiler gives these a meaning, though no predicate has their name.

compiled_inline('|'(Either, Or), (Either ; Or)).
compiled_inline(Call, crewlog_guard:applied(Closure, Arguments)) :-
    compound(Call),
    compound_name_arity(Call, call, Arity),
    Arity > 8,
    Call =.. [call, Closure|Arguments].

qualified(Module, Inner0, scope(KB, _, When), Goal) :-
    (   KB:'$setting'(module(Module))
    ->  (   When == now
        ->  goal(Inner0, scope(KB, KB, now), Inner),
            Goal = KB:Inner
        ;   Goal = crewlog_guard:checked(Inner0)
        )
    ;   \+ KB:'$setting'(sandbox)
    ->  Goal = Module:Inner0
    ;   current_module(Module),
        \+ sub_atom(Module, 0, _, _, crewlog_),
        module_property(Module, class(Class)),
        memberchk(Class, [library, system])
    ->  Goal = Module:Inner,
        goal(Inner0, scope(KB, Module, When), Inner)
    ;   unsafe("a goal cannot reach into the module ~q", [Module], KB, When, Goal)
    ).

treated(plain, Goal, _, Goal).
treated(sorted(Sorts), Goal0, scope(KB, _, When), Goal) :-
    (   When == now
    ->  spelled_call(Goal0, Sorts, KB, Goal)
    ;   Goal = Goal0
    ).
treated(calls(Modes), Goal0, Scope, Goal) :-
    Goal0 =.. [Name|Args0],
    (   maplist(argument(Scope), Modes, Args0, Args)
    ->  Goal =.. [Name|Args]
    ;   Goal = crewlog_guard:checked(Goal0)
    ).
treated(depends(Treatment), Goal0, Scope, crewlog_guard:safely(Goal)) :-
    treated(Treatment, Goal0, Scope, Goal).
treated(arithmetic, Goal0, scope(_, _, When), Goal) :-
    with_bounds(Goal0, When, Goal).
treated(text, Goal, Scope, crewlog_guard:text_call(Goal, crewlog_guard:checked)) :-
    (   Scope \= scope(_, _, now),      % What ~@ would call is refused early where it can be.
        ( Goal = format(Format, Args) ; Goal = format(_, Format, Args) ),
        atomic(Format),
        sub_atom(Format, _, _, _, '~@'),
        subsumes_term([_], Args)
    ->  Args = [Called],
        goal(Called, Scope, _)
    ;   true
    ).
treated(special, Goal0, Scope, Goal) :-
    special(Goal0, Scope, Goal),
    !.
treated(unsafe, Goal0, scope(KB, _, When), Goal) :-
    functor(Goal0, Name, Arity),
    (   advice(Name, Advice)
    ->  true
    ;   Advice = ""
    ),
    unsafe("~q is not allowed in the sandbox~w", [Name/Arity, Advice], KB, When, Goal).

unsafe(Format, Arguments, KB, When, crewlog_guard:refuse_rule(Id, Message)) :-
    format(string(Message), Format, Arguments),
    (   When = rule(Id)
    ->  noted_once(KB, unsafe(Id, Message))
    ;   throw('$unsafe'(Message))
    ).

refuse_rule(Id, Cause) :-
    python(cited(Id), Cited),
    format(string(Message), "~w: ~w", [Cited, Cause]),
    throw('$unsafe'(Message)).

advice(Name, "; change the KB with tell and forget") :-
    memberchk(Name, [assert, asserta, assertz, retract, retractall]).
advice(Name, "; tell it as a directive") :-
    memberchk(Name, [use_module, op]).

safely(Goal) :-
    current_kb(KB),
    call_if_safe(KB:Goal).

%   argument(+Scope, +Mode, +Arg0, -Arg) fails if the whole call has to wait.

argument(Scope, Mode, Arg0, Arg) :-
    (   Mode == 0
    ->  goal(Arg0, Scope, Arg)
    ;   integer(Mode)
    ->  length(Extra, Mode),
        closure(Arg0, Extra, Scope, Arg)
    ;   Mode == ^
    ->  quantified(Arg0, Scope, Arg)
    ;   Mode == //
    ->  grammar(Arg0, Scope, Arg)
    ;   Arg = Arg0
    ).

closure(Closure0, Extra, Scope, Closure) :-
    (   extended(Closure0, Extra, Goal0),
        goal(Goal0, Scope, Goal),
        unextended(Goal0, Goal, Extra, Closure)
    ->  true
    ;   Closure = crewlog_guard:checked(Closure0)
    ).

%   Goal is still a call of the same predicate, and ends in the Extra arguments.

unextended(Goal0, Goal, Extra, Closure) :-
    Goal0 \= _:_,
    functor(Goal0, Name, Arity),
    functor(Goal, Name, Arity),
    Goal =.. All,
    append(Given, Last, All),
    Last == Extra,
    !,
    Closure =.. Given.

quantified(Goal0, Scope, Goal) :-
    (   var(Goal0)
    ->  Scope = scope(_, _, now),
        goal(Goal0, Scope, Goal)
    ;   Goal0 = Variables^Inner0
    ->  Goal = Variables^Inner,
        quantified(Inner0, Scope, Inner)
    ;   goal(Goal0, Scope, Goal)
    ).

grammar(Body, Scope, Guarded) :-
    (   \+ unknown_yet(Body),
        grammar_goal(Body, _, _, Goal0),
        goal(Goal0, Scope, Goal),
        Goal == Goal0
    ->  Guarded = Body
    ;   Guarded = crewlog_guard:parsed(Body)
    ).

%   special(+Goal0, +Scope, -Goal): the calls that a meta-predicate declaration does not describe.

special(catch(Goal0, Ball, Recovery0), Scope, catch(Goal, Ball, Checked)) :-
    Checked = (crewlog_guard:caught(Ball), Recovery),
    goal(Goal0, Scope, Goal),
    goal(Recovery0, Scope, Recovery).
special(why(Goal, Proof), Scope, why(call(Goal), Proof)) :-
    goal(Goal, Scope, _).               % It checks each call as it makes it.
special(tnot(Goal0), Scope, tnot(Goal)) :-
    nonvar(Goal0),
    goal(Goal0, Scope, Goal).
special(undefined, scope(KB, _, _), undefined) :-
    noted_once(KB, tabled(undefined/0)).
special(apply(Closure, Arguments), _, crewlog_guard:applied(Closure, Arguments)).
special(current_op(Priority, Type, Name), _, crewlog_guard:own_op(Priority, Type, Name)).
special(clause(Head, Body), _, crewlog_guard:own_clause(Head, Body)).
special(current_predicate(Indicator), _, crewlog_guard:own_predicate(Indicator)).
special(predicate_property(Head, Property), _, crewlog_guard:own_property(Head, Property)).
special(assertion(Goal0), Scope, ( \+ \+ Goal -> true ; crewlog_guard:assertion_failed(Goal0) )) :-
    goal(Goal0, Scope, Goal).
special(with_output_to(Sink, Goal0), Scope, crewlog_guard:Call) :-
    Call = text_call(with_output_to(Sink, Goal0), crewlog_guard:checked),
    goal(Goal0, Scope, _).
special(Lambda0, Scope, Lambda) :-
    Lambda0 =.. [>>, Parameters, Body0|Args],
    nonvar(Parameters),
    ( Parameters = _/List -> true ; List = Parameters ),
    is_list(List),
    length(List, Bound),
    length(Args, Given),
    Left is max(Given - Bound, 0),
    argument(Scope, Left, Body0, Body),
    Lambda =.. [>>, Parameters, Body|Args].
special(Goal0, scope(_, _, When), crewlog_guard:checked(Goal0)) :-
    (   When \== now
    ->  true
    ;   functor(Goal0, Name, Arity),
        throw(error(instantiation_error, context(system:Name/Arity, _)))
    ).

%   A goal that retries must not outlive its time limit, nor take for false what was never asked.

caught(Ball) :-
    (   ( subsumes_term('$uncertain'(_), Ball) ; subsumes_term('$unsafe'(_), Ball) )
    ->  throw(Ball)
    ;   tick(_)
    ).

own_clause(Head, Body) :-
    current_kb(KB),
    (   \+ KB:'$setting'(sandbox)
    ->  written_clause(KB, Head, Body, _)
    ;   callable(Head),
        functor(Head, Name, Arity),
        kb_predicate(KB, Name, Arity, Kind, _),
        Kind \== library
    ->  (   Kind == evidence
        ->  Body = true,
            KB:Head
        ;   written_clause(KB, Head, Body, _)
        )
    ;   refuse("in the sandbox, clause/2 reads only the KB's own facts and rules", [])
    ).

%   A sandboxed goal sees the KB's predicates, and of the others only that they are built in.

own_predicate(Name/Arity) :-
    current_kb(KB),
    kb_predicate(KB, Name, Arity, Kind, _),
    Kind \== library.

own_property(Head, Property) :-
    current_kb(KB),
    (   var(Head)
    ->  own_predicate(Name/Arity),
        functor(Head, Name, Arity)
    ;   Head = _:_
    ->  refuse("in the sandbox, predicate_property/2 takes no module", [])
    ;   functor(Head, Name, Arity)
    ),
    (   own_predicate(Name/Arity)
    ->  (   member(Property, [defined, visible, (dynamic)])
        ;   Property = number_of_clauses(Count),
            aggregate_all(count, own_clause(Head, _), Count)
        )
    ;   predicate_property(KB:Head, defined),
        member(Property, [defined, visible, built_in])
    ).

own_op(Priority, Type, Name) :-
    current_kb(KB),
    current_op(Priority, Type, KB:Name).

assertion_failed(Goal) :-
    encoded(Goal, _),
    refuse("the assertion ~q failed", [Goal]).


                 /*******************************
                 *          TREATMENTS          *
                 *******************************/

%!  treatment(+Name, +Arity, +Scope, -Treatment) is det.
%
%   How calls of a predicate are made safe; see treated/4. It is worked out once for each KB.

treatment(Name, Arity, scope(KB, Module, _), Treatment) :-
    (   KB:'$treatment'(Name, Arity, Module, Known)
    ->  Treatment = Known
    ;   sub_atom(Name, 0, _, _, $),     % Some are instructions to the compiler, as '$catch' is.
        KB:'$setting'(sandbox),
        \+ current_predicate(system:Name/Arity),
        \+ declared(Name, Arity, _, _, _)
    ->  Treatment = unsafe
    ;   functor(Head, Name, Arity),
        predicate_property(Module:Head, visible)
    ->  judged(Head, KB, Module, Treatment),
        assertz(KB:'$treatment'(Name, Arity, Module, Treatment))
    ;   Name/Arity == (^)/2             % It is no predicate, but prob/2 looks inside it.
    ->  Treatment = calls([?, 0])
    ;   Treatment = plain               % Calling it raises an existence error.
    ).

%!  has_guarded_goals(+Name, +Arity, +KB) is semidet.
%
%   The goals among this predicate's arguments are guarded with its calls, so an interpreter may
%   call them. Any other arguments are taken for data, and are not checked.

has_guarded_goals(Name, Arity, KB) :-
    treatment(Name, Arity, scope(KB, KB, now), Treatment),
    memberchk(Treatment, [calls(_), special]).

judged(Head, KB, Module, Treatment) :-
    functor(Head, Name, Arity),
    (   Module == KB,
        kb_predicate(KB, Name, Arity, Kind, Sorts)
    ->  (   Kind-Name/Arity == library-why/2
        ->  Treatment = special
        ;   Kind == library,
            calls(KB:Head, Modes)
        ->  Treatment = calls(Modes)
        ;   Treatment = sorted(Sorts)
        )
    ;   KB:'$setting'(undefined(Name/Arity))
    ->  Treatment = plain
    ;   by_name(Name, Arity, KB, Named)
    ->  Treatment = Named
    ;   (   calls(Module:Head, Modes)
        ->  Calls = calls(Modes)
        ;   Calls = plain
        ),
        verdict(Head, KB, Module, Calls, Verdict),
        memberchk(Verdict-Treatment, [safe-Calls, depends-depends(Calls), unsafe-unsafe])
    ).

by_name(>>, Arity, _, special) :-
    Arity >= 2.
by_name(Name, Arity, _, special) :-
    memberchk(Name/Arity, [ catch/3, tnot/1, undefined/0, apply/2, clause/2, assertion/1,
                            with_output_to/2, current_op/3
                          ]).
by_name(Name, Arity, _, text) :-
    memberchk(Name/Arity, [ write/1, writeq/1, writeln/1, write_canonical/1, print/1,
                            write_term/2, portray_clause/1, tab/1, format/1, format/2, format/3,
                            term_to_atom/2, atom_to_term/3, term_string/2, term_string/3,
                            sformat/3
                          ]).
by_name(Name, Arity, KB, special) :-
    KB:'$setting'(sandbox),
    memberchk(Name/Arity, [current_predicate/1, predicate_property/2]).
by_name(sleep, 1, KB, text) :-
    \+ KB:'$setting'(sandbox).
by_name(Name, Arity, _, arithmetic) :-
    current_prolog_flag(version, Version),
    Version < 90200,                    % Later ones have the flag max_integer_size.
    memberchk(Name/Arity, [ (is)/2, (=:=)/2, (=\=)/2, (<)/2, (>)/2, (=<)/2, (>=)/2,
                            (#=)/2, (#\=)/2, (#<)/2, (#>)/2, (#=<)/2, (#>=)/2
                          ]).

calls(Head, Modes) :-
    predicate_property(Head, meta_predicate(Declared)),
    Declared =.. [_|Modes],
    \+ maplist(data_mode, Modes).

data_mode(Mode) :-
    \+ integer(Mode),
    Mode \== ^,
    Mode \== // .

verdict(Head, KB, Module, Calls, Verdict) :-
    (   (   \+ KB:'$setting'(sandbox)
        ;   \+ \+ pure(Head)
        ;   harmless(Module:Head)
        )
    ->  Verdict = safe
    ;   (   Calls = calls(Modes)
        ->  Head =.. [_|Args],
            maplist(safe_closure, Modes, Args)
        ;   true
        ),
        sandbox_verdict(Module:Head, Verdict)
    ).

safe_closure(Mode, Arg) :-
    (   data_mode(Mode)
    ->  true
    ;   Arg = crewlog_guard:checked(_)
    ).

%   What library(sandbox) does not know to be safe, or is too common to load it for.

harmless(Module:Head) :-
    functor(Head, Name, Arity),
    (   Name == call
    ;   memberchk(Name/Arity, [ aggregate/3, aggregate_all/3, nl/0, put_char/1, flush_output/0,
                                abolish_all_tables/0
                              ])
    ;   predicate_property(Module:Head, implementation_module(random)),
        Name \== setrand,
        \+ predicate_property(Module:Head, meta_predicate(_))
    ),
    !.
