% What the rescue team knows of itself. How good each robot is, it learns from the reports.

ground_robot(ugv1).
ground_robot(ugv2).
ground_robot(ugv3).
ground_robot(ugv4).

capability(Robot, stairs) :- ground_robot(Robot).
capability(uav1, window).
capability(uav1, roof_hole).

speed(uav1, 3).

way_in(Robot, climbing) :- ground_robot(Robot).
way_in(uav1, flying).

building(Place) :- place(Place), sub_atom(Place, 0, _, _, building).

% A mission: get in, perhaps once another robot has mapped the way from outside, and explore.
searched(Robot, Building) :-
    inside(Robot, Building),
    attempt(Robot, exploring, [place=Building]).

inside(Robot, Building) :-
    way_in(Robot, Process),
    attempt(Robot, Process, [place=Building, mapped=no]).
inside(Robot, Building) :-
    way_in(Robot, Process),
    edge(Square, Building, _),
    attempt(Helper, mapping, [place=Square]),
    Helper \== Robot,
    attempt(Robot, Process, [place=Building, mapped=yes]).

% A robot that fails one attempt in four should have a map of the way in before it tries.
needs_map(Robot) :-
    way_in(Robot, Process),
    success(Robot, Process, Chance),
    Chance < 0.75.

% A building takes 60 s to get into and 120 s to explore. A failed attempt loses about 180 s and
% turning back about 500 s, so explore gives fewer buildings to a robot that often does either.
visit_time(Robot, Place, Seconds) :-
    building(Place),
    way_in(Robot, Process),
    success(Robot, Process, Chance),
    retreats_per_trip(Robot, Retreats),
    Seconds is 60 + 120 + 180 * (1 - Chance) / Chance + 500 * Retreats.

retreats_per_trip(Robot, Retreats) :-
    aggregate_all(sum(N), count(switch(Robot, moving, _, _), N), Switches),
    count(process(Robot, moving), Trips),
    Retreats is Switches / max(Trips, 1).
