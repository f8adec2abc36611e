:- module(crewlog_eligibility,
          [ eligible/2, eligible/3,
            ineligible/3, ineligible/4,
            robot_absent/2, robot_forbidden/3, robot_untried/4,
            success/3, success/4,
            duration/3, duration/4
          ]).
:- use_module(library(error), [must_be/2]).
:- use_module(library(lists), [member/2]).

/** <module> Who may be given a process, and how it is likely to go

A robot is eligible when nothing stands in its way, so the rule that says who also says why not.
*/

state(cannot(robot, process, _), "The robot must not be given the process in this context.").
state(offline(robot), "The robot is out of contact.").
state(faulted(robot), "The robot is stopped by an error or an emergency stop.").
state(manual(robot), "The robot is under a person's control.").
state(battery(robot, _), "The robot's charge in percent. A new fact replaces its last.").

signature(eligible(robot, process), "The robot may be given the process.").
signature(eligible(robot, process, _), "The same in a context, such as [place=ramp, load=40].").
signature(ineligible(robot, process, _), "Why not, such as busy, offline, forbidden or never_does.").
signature(ineligible(robot, process, _, _), "Why not, in a context.").
signature(robot_absent(robot, _), "").
signature(robot_forbidden(robot, process, _), "").
signature(robot_untried([robot], process, robot, _), "").
signature(success(robot, process, _), "The probability that an attempt succeeds, highest first.").
signature(success(robot, process, _, _), "The same in a context, such as [place=ramp, payload=40].").
signature(duration(robot, process, _), "The seconds that it typically takes, where logs have times.").
signature(duration(robot, process, _, _), "The same in a context, which may hold quantile=0.9.").

%!  eligible(?Robot, ?Process) is nondet.
%!  eligible(?Robot, ?Process, +Context:list) is nondet.
%
%   Context is a list of Key=Value, which cannot/3 sees. By default it is empty.

eligible(Robot, Process) :-
    eligible(Robot, Process, []).

eligible(Robot, Process, Context) :-
    sort_of(Process, process),
    sort_of(Robot, robot),
    \+ ineligible(Robot, Process, Context, _).

%!  ineligible(?Robot, ?Process, ?Obstacle) is nondet.
%!  ineligible(?Robot, ?Process, +Context:list, ?Obstacle) is nondet.
%
%   The user's rules are called with all their arguments bound, so they may use negation.

ineligible(Robot, Process, Obstacle) :-
    sort_of(Process, process),
    obstacle(Obstacle, Robot, Process, []).

ineligible(Robot, Process, Context, Obstacle) :-
    must_be(list, Context),
    sort_of(Process, process),
    obstacle(Obstacle, Robot, Process, Context).

obstacle(Obstacle, Robot, _, _) :-
    sort_of(Robot, robot),
    absence(Obstacle, Robot).
obstacle(overdue, Robot, _, _) :-
    sort_of(Robot, robot),
    once(free_at(Robot, Time)),
    overdue_since(Robot, Time).
obstacle(forbidden, Robot, Process, Context) :-
    sort_of(Robot, robot),
    with_own_context(Robot, Context, Whole),
    robot_forbidden(Robot, Process, Whole).
obstacle(never_does, Robot, Process, _) :-
    never_does(Robot, Process),
    \+ can(Robot, Process).
obstacle(new_work, Robot, Process, _) :-
    sort_of(Robot, robot),
    new_work(Robot, Process).

new_work(Robot, Process) :-
    \+ known_constant(Process, process),
    \+ can(Robot, Process).

%   The hour, the robot's battery and so on, unless the question gives them.

with_own_context(Robot, Context, Whole) :-
    (   rules_read_own_context(_)
    ->  own_context(Robot, Context, Whole)
    ;   Whole = Context
    ).

%!  robot_absent(?Robot, ?Obstacle) is nondet.
%
%   Robot takes no work of any kind for now. If it is given, it need not be known.

robot_absent(Robot, Obstacle) :-
    (   var(Robot)
    ->  sort_of(Robot, robot)
    ;   true
    ),
    absence(Obstacle, Robot).

absence(retired, Robot) :- once(retired(Robot)).
absence(offline, Robot) :- once(offline(Robot)).
absence(faulted, Robot) :- once(faulted(Robot)).
absence(manual, Robot)  :- once(manual(Robot)).
absence(busy, Robot)    :- once(busy(Robot)).

%!  robot_forbidden(+Robot, +Process, +Context:list) is semidet.

robot_forbidden(Robot, Process, _) :-
    cannot(Robot, Process),
    !.
robot_forbidden(Robot, Process, Context) :-
    once(cannot(Robot, Process, Context)).

%!  robot_untried(+Robots:list, +Process, ?Robot, ?Obstacle) is nondet.
%
%   Nothing shows that Robot does this work. Robots is the team, which may have newcomers.

robot_untried(_, Process, Robot, never_does) :-
    obstacle(never_does, Robot, Process, []).
robot_untried(Robots, Process, Robot, new_work) :-
    member(Robot, Robots),
    new_work(Robot, Process).

%!  success(?Robot, ?Process, ?Chance) is nondet.
%!  success(?Robot, ?Process, +Context:list, ?Chance) is nondet.
%!  duration(?Robot, ?Process, ?Seconds) is nondet.
%!  duration(?Robot, ?Process, +Context:list, ?Seconds) is nondet.
%
%   Context is a list of Key=Value. It may hold time=Time for a chance, and
%   quantile=Share for a duration.

success(Robot, Process, Chance) :-
    estimate(chances, Robot, Process, [], Chance).

success(Robot, Process, Context, Chance) :-
    estimate(chances, Robot, Process, Context, Chance).

duration(Robot, Process, Seconds) :-
    estimate(durations, Robot, Process, [], Seconds).

duration(Robot, Process, Context, Seconds) :-
    estimate(durations, Robot, Process, Context, Seconds).

estimate(Table, Robot, Process, Context, Value) :-
    must_be(list, Context),
    must_be(ground, Context),
    findall(Robot, sort_of(Robot, robot), Robots),
    findall(Process, sort_of(Process, process), Processes),
    record_entry(Table, Robots, Processes, Context, Robot, Process, Value).
