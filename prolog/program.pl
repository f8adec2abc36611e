:- module(crewlog_program, []).
:- use_module(bridge).
:- use_module(reader).
