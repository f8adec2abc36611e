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

% A building takes 120 s to explore. Getting in takes 60 s, and each failed attempt loses about
% 180 s, so explore gives fewer buildings to a robot that often fails.
visit_time(Robot, Place, Seconds) :-
    building(Place),
    way_in(Robot, Process),
    success(Robot, Process, Chance),
    Seconds is 120 + 60 + 180 * (1 - Chance) / Chance.
