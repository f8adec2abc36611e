:- module(crewlog_guard,
          [ vet/2                       % +KB, +Goal
          ]).
:- set_module(base(system)).
:- use_module(library(prolog_wrap), [wrap_predicate/4]).
:- use_module(library(sandbox), [safe_goal/1]).
:- use_module(bridge).
:- use_module(catalogue).

/** <module> library(sandbox), made to fit a KB

The sandbox lets a goal change facts, look into other modules and stall its
thread. It asks safe_primitive/1 about every call that it finds, so that is
where those are refused. This file is loaded only when a goal needs it.
*/

:- thread_local vetting/1.
:- multifile sandbox:safe_meta/2.

sandbox:safe_meta(crewlog_oracle:best(_, Goal), [Goal]).
sandbox:safe_meta(crewlog_why:why(Goal, _), [Goal]).

%!  vet(+KB, +Goal) is det.
%
%   Raise an error unless Goal is safe, given that each rule of KB is.

vet(KB, Goal) :-
    setup_call_cleanup(
        asserta(vetting(KB)),
        catch(\+ \+ safe_goal(KB:Goal), error(Formal, sandbox(_, Callers)), explain(Formal, Callers)),
        retractall(vetting(_))).

explain(permission_error(_, _, Called), Callers) :-
    !,
    outermost([Called|Callers], Goal),
    functor(Goal, Name, Arity),
    refuse("~q is not allowed in the sandbox", [Name/Arity]).
explain(existence_error(_, Called), _) :-
    !,
    strip_module(Called, _, Goal),
    functor(Goal, Name, Arity),
    refuse("unknown predicate ~q", [Name/Arity]).
explain(_, _) :-
    refuse("the sandbox cannot tell what would be called; a goal must be written out, \c
            not held in a variable", []).

%   The call that the user wrote, rather than what the library does for it.

outermost([Called], Goal) :-
    !,
    strip_module(Called, _, Goal).
outermost([Called, Caller|Callers], Goal) :-
    (   predicate_property(Caller, meta_predicate(Modes)),
        arg(_, Modes, Mode),
        ( integer(Mode) ; Mode == ^ )
    ->  strip_module(Called, _, Goal)
    ;   outermost([Caller|Callers], Goal)
    ).

verdict(Call, Default) :-
    (   vetting(KB),
        Call = Module:Goal
    ->  verdict(KB, Module, Goal, Default)
    ;   vetting(_)
    ->  \+ forbidden(Call, _),
        Default
    ;   Default
    ).

verdict(KB, Module, Goal, Default) :-
    functor(Goal, Name, Arity),
    (   kb_predicate(KB, Name, Arity, _, Sorts),
        (   Module == KB
        ;   predicate_property(KB:Goal, implementation_module(Module))
        )
    ->  \+ ( memberchk(0, Sorts), predicate_property(KB:Goal, meta_predicate(_)) )
    ;   forbidden(Goal, Reason)
    ->  refuse("~q is not allowed in the sandbox~w", [Name/Arity, Reason])
    ;   Module \== KB,
        \+ module_property(Module, class(system)),
        \+ module_property(Module, class(library))
    ->  refuse("a goal cannot reach into the module ~q", [Module])
    ;   prints(Goal)
    ->  true
    ;   Default
    ).

forbidden(Goal, Reason) :-
    functor(Goal, Name, _),
    (   memberchk(Name, [assert, asserta, assertz, retract, retractall])
    ->  Reason = "; change the KB with tell and forget"
    ;   memberchk(Name, [ abort, halt, sleep, undo,
                          call_cleanup, setup_call_cleanup, setup_call_catcher_cleanup,
                          clause, listing, help, apropos, b_getval, nb_getval, nb_current,
                          set_prolog_flag, set_prolog_stack, use_module, load_files,
                          print_message, message_to_string
                        ]),
        Reason = ""
    ).

prints(nl).
prints(tab(_)).
prints(write(_)).
prints(writeq(_)).
prints(write_canonical(_)).

:- initialization(wrap_predicate(sandbox:safe_primitive(Call), crewlog, Default,
                                 crewlog_guard:verdict(Call, Default)),
                  now).
