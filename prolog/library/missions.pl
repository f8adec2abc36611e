:- module(crewlog_missions, [plan/2, plan/3]).
:- autoload('../grounding', [ground_goal/2]).

/** <module> Which attempts to make, and in what order, for a goal to hold
*/

:- meta_predicate plan(0, -), plan(0, +, -).

signature(plan(0, _), "The best plan for a goal, as a list with chance=, seconds=, next= and tree=.").
signature(plan(0, +[_], _), "As plan/2, given options such as [deadline=600, after=[failed]].").

%!  plan(:Goal, -Plan) is det.
%!  plan(:Goal, +Options, -Plan) is det.
%
%   Options and Plan are lists of Key=Value. Goal is left as it is: the plan
%   makes it true for some values of its variables.

plan(Goal, Plan) :-
    plan(Goal, [], Plan).

plan(Goal, Options, Plan) :-
    ground_goal(Goal, Program),
    mission_plan(Program, Options, Found),
    Plan = Found.
