:- module(crewlog_eligibility, [eligible/2, ineligible/3, success/3, duration/3]).

/** <module> Who may be given a process, and how it is likely to go

A robot is eligible when nothing stands in its way, so the rule that says who also says why not.
*/

signature(eligible(robot, process), "The robot may be given the process.").
signature(ineligible(robot, process, _), "Why not: retired, busy, forbidden, never_does, new_work.").
signature(success(robot, process, _), "The probability that an attempt succeeds, highest first.").
signature(duration(robot, process, _), "The seconds that it typically takes, where logs have times.").

%!  eligible(?Robot, ?Process) is nondet.

eligible(Robot, Process) :-
    sort_of(Process, process),
    sort_of(Robot, robot),
    \+ ineligible(Robot, Process, _).

%!  ineligible(?Robot, ?Process, ?Obstacle) is nondet.
%
%   The user's rules are called with robot and process bound, so they may use negation.

ineligible(Robot, Process, Obstacle) :-
    sort_of(Process, process),
    obstacle(Obstacle, Robot, Process).

obstacle(retired, Robot, _) :-
    sort_of(Robot, robot),
    once(retired(Robot)).
obstacle(busy, Robot, _) :-
    sort_of(Robot, robot),
    once(busy(Robot)).
obstacle(forbidden, Robot, Process) :-
    sort_of(Robot, robot),
    once(cannot(Robot, Process)).
obstacle(never_does, Robot, Process) :-
    never_does(Robot, Process),
    \+ can(Robot, Process).
obstacle(new_work, Robot, Process) :-
    \+ known_constant(Process, process),
    sort_of(Robot, robot),
    \+ can(Robot, Process).

%!  success(?Robot, ?Process, ?Chance) is nondet.
%!  duration(?Robot, ?Process, ?Seconds) is nondet.

success(Robot, Process, Chance) :-
    estimate(chances, Robot, Process, Chance).

duration(Robot, Process, Seconds) :-
    estimate(durations, Robot, Process, Seconds).

estimate(Table, Robot, Process, Value) :-
    findall(Robot, sort_of(Robot, robot), Robots),
    findall(Process, sort_of(Process, process), Processes),
    record_entry(Table, Robots, Processes, Robot, Process, Value).
