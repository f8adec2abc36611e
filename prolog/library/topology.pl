:- module(crewlog_topology, [route/5, can_reach/3, unexplored/1, map_mobility/4]).

/** <module> Ways through the map

The searches are made in Python, which also gives place/1, edge/3 and visited/1. What a robot may
pass is decided here, so that capability/2, speed/2 and blocked/2 can be rules as well as facts.
*/

signature(route(robot, place, place, [place], _),
          "The robot's quickest path from one place to another, and the seconds that it takes.").
signature(can_reach(robot, place, place), "The robot has a way from one place to another.").
signature(unexplored(place), "No report of the mission in hand says that a robot was there.").

state(visit_time(robot, place, _), "The seconds that explore allows the robot at a goal.").

%!  route(?Robot, ?From, ?To, ?Path, ?Seconds) is nondet.
%
%   Path is the quickest from From to To for Robot, and holds both. With one end
%   unbound, the nearest places come first.

route(Robot, From, To, Path, Seconds) :-
    sort_of(Robot, robot),
    map_mobility(Robot, Capabilities, Speed, Blocked),
    map_route(Robot, Capabilities, Speed, Blocked, From, To, Path, Seconds).

%!  can_reach(?Robot, ?From, ?To) is nondet.
%
%   Robot has a way from From to To. Every place can be reached from itself.

can_reach(Robot, From, To) :-
    sort_of(Robot, robot),
    map_mobility(Robot, Capabilities, Speed, Blocked),
    map_reach(Robot, Capabilities, Speed, Blocked, From, To).

%!  unexplored(?Place) is nondet.

unexplored(Place) :-
    place(Place),
    \+ visited(Place).

%!  map_mobility(+Robot, -Capabilities, -Speed, -Blocked) is det.
%
%   All that decides where Robot can go, and how fast. Blocked holds From-To pairs.

map_mobility(Robot, Capabilities, Speed, Blocked) :-
    findall(Capability, capability(Robot, Capability), Capabilities),
    (   speed(Robot, Told)
    ->  Speed = Told
    ;   Speed = 1
    ),
    findall(From-To, blocked(From, To), Blocked).
