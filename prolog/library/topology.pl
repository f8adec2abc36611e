:- module(crewlog_topology, [route/5, can_reach/3, unexplored/1, map_mobility/2]).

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
    map_traveller(Robot),
    map_mobility(Robot, Mobility),
    map_route(Mobility, From, To, Path, Seconds).

%!  can_reach(?Robot, ?From, ?To) is nondet.
%
%   Robot has a way from From to To. Every place can be reached from itself.

can_reach(Robot, From, To) :-
    map_traveller(Robot),
    map_mobility(Robot, Mobility),
    map_reach(Mobility, From, To).

%!  unexplored(?Place) is nondet.

unexplored(Place) :-
    place(Place),
    \+ visited(Place).

%!  map_mobility(+Robot, -Mobility) is det.
%
%   All that decides where Robot can go, and how fast. Speeds holds its speed if
%   it has one.

map_mobility(Robot, [Robot, Capabilities, Speeds, Blocked]) :-
    findall(Capability, capability(Robot, Capability), Capabilities),
    findall(Speed, once(speed(Robot, Speed)), Speeds),
    findall([From, To], blocked(From, To), Blocked).
