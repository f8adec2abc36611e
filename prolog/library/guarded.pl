:- module(crewlog_guarded,
          [ '$guarded'/2,               % +Name, ?A
            '$guarded'/3,               % +Name, ?A, ?B
            '$guarded'/4                % +Name, ?A, ?B, ?C
          ]).
:- use_module('../bridge', [encoded/2]).
:- use_module('../catalogue', [in_kb/1]).

/** <module> Calls to the built-ins that could crash or stall the host

Prolog writes and reads terms by recursion in C, and no tick ends its sleep.
sorts.pl sends such calls here, which leaves the host's own Prolog as it was.
*/

'$guarded'(Name, A) :-          guarded(Name, [A]).
'$guarded'(Name, A, B) :-       guarded(Name, [A, B]).
'$guarded'(Name, A, B, C) :-    guarded(Name, [A, B, C]).

guarded(sleep, [Seconds]) :-
    !,
    Naps is ceiling(Seconds / 0.05),
    forall(between(1, Naps, _), ( Nap is Seconds / Naps, sleep(Nap) )).
guarded(Name, Arguments) :-
    Goal =.. [Name|Arguments],
    encoded(Goal, _),
    forall(read_from(Goal, Text), few_brackets(Text)),
    in_kb(Goal).

read_from(term_to_atom(_, Text), Text).
read_from(atom_to_term(Text, _, _), Text).
read_from(term_string(_, Text), Text).
read_from(term_string(_, Text, _), Text).

few_brackets(Text) :-
    (   nonvar(Text),
        split_string(Text, "([{", "", Pieces),
        length(Pieces, Count),
        Count > 1000
    ->  throw(too_deep)
    ;   true
    ).
