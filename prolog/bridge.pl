:- module(crewlog_bridge,
          [ python/2,                   % +Request, -Reply
            encoded/2,                  % +Term, -JSON
            refuse/2,                   % +Format, +Arguments
            at_clause/2,                % +Id, :Goal
            nested/0,
            tick/1                      % +Signal
          ]).
:- set_module(base(system)).
:- set_prolog_flag(optimise, true).

/** <module> Prolog's end of the bridge

bridge.py calls serve/2, and defines the doors back into Python: other/2, and
for its main thread main0/2, main1/2 and so on, one for each call within a call.
*/

:- meta_predicate at_clause(+, 0).

%!  start(+StackBytes, +Depth) is det.

start(StackBytes, Depth) :-
    prolog_alert_signal(_, 0),          % Gives SIGUSR2 back to the host.
    set_prolog_gc_thread(false),        % It would not survive a fork.
    set_prolog_flag(stack_limit, StackBytes),
    set_prolog_flag(max_integer_size, 1_000_000),   % Bytes. Older versions take no notice.
    set_prolog_flag(table_space, StackBytes),
    create_prolog_flag(crewlog_max_depth, Depth, []).

%!  load(+File, -Done) is det.

load(File, true) :-
    use_module(File, []).

%!  serve(+Request, -Reply) is det.
%
%   Request is Door-Closure. Reply encodes the closure's result or error.

serve(Door-Closure, Reply) :-
    b_setval(crewlog_in_python, false),
    b_setval(crewlog_door, Door),
    catch(( call(Closure, Result)
          ->  json_text(Result, Reply)
          ;   refuse("~q failed", [Closure])
          ),
          Error,
          ( recover(Error), encoded_error(Error, Reply) )).

%   Give back the memory that a runaway goal took, which the next goal may need.

recover(Error) :-
    (   subsumes_term(error(resource_error(_), _), Error)
    ->  garbage_collect,
        trim_stacks,
        garbage_collect_atoms
    ;   true
    ).

%!  within(:Closure, -Result) is semidet.
%!  nested is semidet.
%
%   Python asks this while it answers another goal, which is waiting for it.

within(Closure, Result) :-
    b_setval(crewlog_nested, true),
    call(Closure, Result).

nested :-
    nb_current(crewlog_nested, true).

%!  python(+Request, -Reply) is det.
%
%   Ask Python. If it raises, abort: that is the one exception that a goal
%   cannot swallow.

python(Request, Reply) :-
    json_text(Request, Text),
    b_getval(crewlog_door, Door),
    b_setval(crewlog_in_python, true),  % So that no tick enters the same door again.
    (   call(Door, Text, Reply0)
    ->  b_setval(crewlog_in_python, false),
        Reply = Reply0
    ;   current_prolog_flag(version, Version),
        ( Version >= 90313 -> throw(unwind(abort)) ; throw('$aborted') )
    ).

%!  tick(+Signal) is det.
%
%   Abort if the call is out of time or was interrupted. Atoms are on no
%   stack, so this is also where they are held to its limit.

tick(_) :-
    (   serving,
        nb_current(crewlog_in_python, false)
    ->  statistics(atom_space, Bytes),
        python(tick(Bytes), Before),
        (   too_many_atoms(Before),
            garbage_collect_atoms,
            too_many_atoms(Before)
        ->  throw(error(resource_error(atoms), _))
        ;   true
        )
    ;   true
    ).

too_many_atoms(Before) :-
    statistics(atom_space, Bytes),
    current_prolog_flag(stack_limit, Limit),
    Bytes - Before > Limit.

%!  serving is semidet.
%
%   The running goal came through the bridge, and is not the host's own.

serving :-
    nb_current(crewlog_door, Door),
    atom(Door).

json_text(Term, Text) :-
    encoded(Term, JSON),
    written(JSON, [character_escapes(true)], Text).

written(Term, Options, Text) :-
    with_output_to(string(Text), write_term(Term, [quoted(true)|Options])).

%!  encoded(+Term, -JSON) is det.
%
%   JSON is a term that writeq/1 prints as JSON. A compound is `{Name: Args}`.
%
%   @error too_deep if Term is cyclic or nested beyond the limit.

encoded(Term, JSON) :-
    current_prolog_flag(crewlog_max_depth, Depth),
    encoded(Term, Depth, JSON).

encoded(Term, Depth, JSON) :-
    (   atom(Term)
    ->  atom_string(Term, JSON)
    ;   var(Term)
    ->  JSON = null
    ;   atomic(Term)
    ->  encoded_atomic(Term, JSON)
    ;   Depth =< 0
    ->  throw(too_deep)
    ;   Deeper is Depth - 1,
        (   is_list(Term)
        ->  encoded_list(Term, Deeper, JSON)
        ;   compound_name_arguments(Term, Name, Args),
            ( atom(Name) -> atom_string(Name, Key) ; Key = "dict" ),
            JSON = {Key:List},
            encoded_list(Args, Deeper, List)
        )
    ).

encoded_list([], _, []).
encoded_list([Term|Terms], Depth, [JSON|JSONs]) :-
    (   atom(Term)
    ->  atom_string(Term, JSON)
    ;   float(Term)
    ->  encoded_float(Term, JSON)
    ;   encoded(Term, Depth, JSON)
    ),
    encoded_list(Terms, Depth, JSONs).

encoded_atomic(Term, JSON) :-
    (   float(Term)
    ->  encoded_float(Term, JSON)
    ;   ( integer(Term) ; Term == [] )
    ->  JSON = Term
    ;   string(Term)
    ->  JSON = {"$string":[Term]}
    ;   number(Term)
    ->  JSON is float(Term)
    ;   written(Term, [], JSON)
    ).

encoded_float(Float, JSON) :-
    (   abs(Float) < inf
    ->  JSON = Float
    ;   once(( Float > 0, Name = "inf" ; Float < 0, Name = "-inf" ; Name = "nan" )),
        JSON = {Name:null}
    ).


                 /*******************************
                 *            ERRORS            *
                 *******************************/

%!  refuse(+Format, +Arguments)
%
%   Raise an error whose message is fit to show as it is.

refuse(Format, Arguments) :-
    format(string(Message), Format, Arguments),
    throw(refused(Message, _Place)).

%!  at_clause(+Id, :Goal) is semidet.
%
%   Call Goal once, blaming the clause Id for any error.

at_clause(Id, Goal) :-
    catch(Goal, Error,
          ( error_message(Error, _, Message, _),
            throw(refused(Message, Id))
          )),
    !.

encoded_error(Error, Reply) :-
    error_message(Error, Kind, Message, Place),
    json_text('$error'(Kind, Message, Place), Reply).

error_message(refused(Message, Place), query, Message, Place) :-
    string(Message),
    !.
error_message('$unsafe'(Message), query, Message, _) :-
    string(Message),
    !.
error_message('$uncertain'(Fact), query, Message, _) :-
    !,
    written(Fact, [max_depth(10), spacing(next_argument)], Shown),
    string_concat(Shown, " is uncertain; ask for the probability of the goal with prob", Message).
error_message(too_deep, limit, Message, _) :-
    !,
    current_prolog_flag(crewlog_max_depth, Depth),
    format(string(Message), "a term is cyclic or nested more than ~d deep", [Depth]).
error_message(error(resource_error(tripwire(_, _)), _), limit, "a number is too large", _) :-
    !.
error_message(error(resource_error(padding), _), limit, "a format pads too widely", _) :-
    !.
error_message(error(resource_error(Resource), _), limit, Message, _) :-
    !,
    (   memberchk(Resource-Kind, [atoms-atoms, private_table_space-tables])
    ->  true
    ;   Kind = stack
    ),
    current_prolog_flag(stack_limit, Bytes),
    Megabytes is Bytes >> 20,
    format(string(Message),
           "the goal needs more than ~d MB of ~w; does it recurse without end?",
           [Megabytes, Kind]).
error_message(error(Formal, Context), query, Message, _) :-
    iso_error(Formal),
    catch(encoded(Formal, _), too_deep, fail),
    !,
    (   subsumes_term(context(_:_/_, _), Context),
        Context \= context(crewlog_grounding:_, _)
    ->  Context = context(Culprit, _)
    ;   true
    ),
    message_to_string(error(Formal, context(Culprit, _)), Message).
error_message(Ball, query, Message, _) :-
    written(Ball, [max_depth(10)], Shown),
    string_concat("the goal raised ", Shown, Message).

%   Only these are worded by Prolog, since the wording of a ball that a goal
%   made up can itself call goals.

iso_error(Formal) :-
    callable(Formal),
    functor(Formal, Name, _),
    memberchk(Name, [ instantiation_error, uninstantiation_error, type_error,
                      domain_error, existence_error, permission_error,
                      representation_error, evaluation_error, syntax_error
                    ]).
