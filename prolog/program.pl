:- module(crewlog_program, [probability_fault/3]).
:- set_module(base(system)).
:- use_module(library(apply), [foldl/5, maplist/2, maplist/3, maplist/4, maplist/5]).
:- use_module(library(lists), [append/2, member/2, nth0/3, sum_list/2]).
:- use_module(bridge).
:- use_module(catalogue).
:- use_module(reader).
:- use_module(sorts).
:- autoload(directives, [directive//2, import_libraries/2]).
:- autoload(guard, [guarded/4]).
:- autoload(library(prolog_wrap), [wrap_predicate/4]).

/** <module> A KB's facts and rules

A KB is two temporary modules. One holds the evidence. The other inherits from
it and holds the rules and told facts, so that it is cheap to build again.
Each predicate that Python calls has its result as a last argument.
*/

                 /*******************************
                 *           EVIDENCE           *
                 *******************************/

%!  new_evidence(+Module, +Signatures, -Done) is det.

new_evidence(Module, Signatures, true) :-
    new_module(Module, crewlog_library),
    dynamic(Module:'$relation'/3),
    forall(member(Signature, Signatures), new_relation(Module, Signature)).

new_module(Module, Base) :-
    set_module(Module:class(temporary)),
    set_module(Module:base(Base)).

new_relation(Module, Signature) :-
    Signature =.. [Name|Sorts],
    length(Sorts, Arity),
    claim(Module, Name/Arity),
    assertz(Module:'$relation'(Name, Arity, Sorts)),
    unload(Module, Name/Arity).

%   An unloaded relation has one clause, which fetches the facts when called.

unload(Module, Name/Arity) :-
    functor(Head, Name, Arity),
    retractall(Module:Head),
    assertz(Module:(Head :- !, crewlog_program:load(Name/Arity, Head))).

load(Name/Arity, Head) :-
    current_kb(KB),
    import_module(KB, Module),
    !,
    functor(Any, Name, Arity),
    sig_atomic(catch(( retractall(Module:Any), load_pages(Module, Name, 0) ),
                     Error,
                     ( unload(Module, Name/Arity), throw(Error) ))),
    Module:Head.

load_pages(Module, Name, Start) :-
    python(facts(Name, Start), Facts-Next),
    add_evidence(Module, Facts, _),
    (   Next == end
    ->  true
    ;   load_pages(Module, Name, Next)
    ).

%!  add_evidence(+Module, +Facts, -Done) is det.

add_evidence(Module, Facts, true) :-
    forall(member(Fact, Facts), assertz(Module:Fact)).

%!  destroy(+Module, -Done) is det.

destroy(Module, true) :-
    (   current_predicate(Module:'$stream'/2)
    ->  forall(retract(Module:'$stream'(_, Engine)), engine_destroy(Engine)),
        forall(retract(Module:'$replies'(Replies)), trie_destroy(Replies))
    ;   true
    ),
    (   current_module(Module)
    ->  '$destroy_module'(Module)
    ;   true
    ).


                 /*******************************
                 *             RULES            *
                 *******************************/

%!  new_program(+KB, +Evidence, +Sandbox, +Rules, +Facts, +Ties, -Read) is det.
%
%   Read Rules, each [Id, Source, Text], and infer their sorts. Facts has an
%   [Id, Name, Arity] for each predicate with plain facts. Ties is the text of more
%   sorts to assume; see goal_ties/3. Read is Summaries-Own: the summary/4 of each
%   rule, and a Name/Arity-Sorts for each predicate of the KB's own.
%   No rule is callable until add_clauses/3 has been given the spelling of its constants.

new_program(KB, Evidence, Sandbox, Rules, Facts, Ties, Summaries-Own) :-
    new_module(KB, Evidence),
    dynamic([ KB:'$own'/3, KB:'$rule'/3, KB:'$origin'/2, KB:'$written'/2, KB:'$goal'/4,
              KB:'$stream'/2, KB:'$replies'/1, KB:'$setting'/1, KB:'$treatment'/4,
              KB:'$spelling'/4, KB:'$grounded'/3, KB:'$alternatives'/4
            ]),
    forget_replies(KB),
    sandbox(Sandbox, KB),
    forall(kb_predicate(KB, Name, Arity, state, _), dynamic(KB:Name/Arity)),
    forall(member([Id, Name, Arity], Facts), at_clause(Id, define(KB, Name/Arity))),
    foldl(read_rule(KB), Rules, Read, none, _),
    set_prolog_flag(KB:double_quotes, string),
    maplist(finish_directive(KB), Read),
    findall(Name/Arity-Sorts, retract(KB:'$own'(Name, Arity, Sorts)), Own),
    maplist(walk_rule(KB-Own), Read, Walked, MentionLists),
    append(MentionLists, Mentions),
    infer_sorts(Mentions),
    assume_ties(Ties, Own),
    unsorted(Own),
    forall(member(Name/Arity-Sorts, Own), assertz(KB:'$own'(Name, Arity, Sorts))),
    kinds_from_classes(KB),
    forall(member(unknown(Name, Arity), Mentions), assertz(KB:'$setting'(undefined(Name/Arity)))),
    maplist(keep_rule(KB), Read, Walked, MentionLists, Summaries).

kinds_from_classes(KB) :-
    (   kb_predicate(KB, robot_kind, 2, state, _),
        kb_predicate(KB, class_as_kind, 2, library, _)
    ->  assertz(KB:(robot_kind(Robot, Class) :- class_as_kind(Robot, Class)))
    ;   true
    ).

sandbox(true, KB) :-
    assertz(KB:'$setting'(sandbox)).
sandbox(false, _) :-
    wrap_predicate(system:halt(Status), crewlog, Halt,
                   (   crewlog_bridge:serving
                   ->  crewlog_bridge:refuse("halt(~q) would end the host process", [Status])
                   ;   Halt
                   )).

%   How double quotes are read is set for the rest of one file.

read_rule(KB, [Id, Source, Text], read(Id, Clause, Bindings, Effects), Previous, Source) :-
    (   Source == Previous
    ->  true
    ;   set_prolog_flag(KB:double_quotes, string)
    ),
    at_clause(Id, ( text_term(Text, KB, Term, Bindings), declare(Term, KB, Clause, Effects) )).

%   declare(+Term, +KB, -Clause, -Effects): carry out a declaration, or define a head's predicate.

declare(Term, _, _, _) :-
    \+ callable(Term),
    !,
    refuse("a clause must begin with the name of a predicate, in lower case", []).
declare((:- Directive), KB, (:- Goal), Effects) :-
    !,
    (   nonvar(Directive),
        directive(Directive, KB, Effects, [])
    ->  Goal = true
    ;   KB:'$setting'(sandbox)
    ->  refuse("in the sandbox a directive can only declare, as dynamic, table, op and \c
                use_module do; ask a goal with query", [])
    ;   Goal = Directive,
        Effects = []
    ).
declare((?- _), _, _, _) :-
    !,
    refuse("a question cannot be stored; ask it with query", []).
declare((Head --> Body), KB, Clause, Effects) :-
    !,
    dcg_translate_rule((Head --> Body), Translated),
    declare(Translated, KB, Clause, Effects).
declare((Head <- Body), KB, Clause, Effects) :-
    \+ KB:'$setting'(operator(<-)),
    !,
    declare((Head :- Body), KB, Clause, Effects).
declare(Term, KB, choice(Probabilities, Heads, Body), Effects) :-
    ( Term = (Left :- Body) -> true ; Left = Term, Body = true ),
    ( subsumes_term((_ ; _), Left) -> arg(1, Left, First) ; First = Left ),
    annotated(First, _, _),
    \+ KB:'$setting'(operator(::)),
    !,
    alternatives(Left, Probabilities, Heads),
    (   maplist(number, Probabilities),
        probability_fault(Probabilities, Format, Arguments)
    ->  refuse(Format, Arguments)
    ;   true
    ),
    findall(Effect, ( member(Head, Heads), declare((Head :- true), KB, _, [Effect]) ), Effects).
declare((Negated :- Body), KB, (\+ Head :- Body), Effects) :-
    subsumes_term(\+ _, Negated),
    !,
    Negated = (\+ Head),
    declare((Head :- true), KB, (_ :- _), Effects),
    inhibitor(Head, Inhibitor),
    declare(Inhibitor, KB, _, _),
    functor(Head, Name, Arity),
    noted_once(KB, inhibited(Name/Arity)).
declare(Term, KB, Clause, [defines(Name, Arity)]) :-
    (   Term = (Left => Body)
    ->  ( subsumes_term((_, _), Left) -> Left = (Head, Guard) ; Head = Left, Guard = true ),
        Clause = (Head, Guard => Body)
    ;   ( Term = (Head :- Body) -> true ; Head = Term, Body = true ),
        Clause = (Head :- Body)
    ),
    (   callable(Head)
    ->  functor(Head, Name, Arity),
        define(KB, Name/Arity)
    ;   declare(Head, KB, _, _)
    ).

alternatives(Disjunction, [Probability|Probabilities], [Head|Heads]) :-
    (   subsumes_term((_ ; _), Disjunction)
    ->  Disjunction = (First ; Rest),
        alternatives(Rest, Probabilities, Heads)
    ;   First-Probabilities-Heads = Disjunction-[]-[]
    ),
    (   annotated(First, Probability, Head),
        callable(Head)
    ->  true
    ;   refuse("each head needs a probability, as in 0.2::a; 0.8::b", [])
    ).

%!  probability_fault(+Numbers, -Format, -Arguments) is semidet.
%
%   Why Numbers cannot be the probabilities of the heads of one clause.

probability_fault(Numbers, Format, [Number]) :-
    (   member(Number, Numbers),
        \+ ( number(Number), Number >= 0, Number =< 1 )
    ->  Format = "a probability lies between 0 and 1, and ~q does not"
    ;   sum_list(Numbers, Number),
        Number > 1 + 1.0e-9,
        Format = "the probabilities add up to ~12g, which is more than 1"
    ).

annotated(Term, Probability, Head) :-
    nonvar(Term),
    (   Term = (Probability::Written)
    ->  ( subsumes_term(not(_), Written) -> Written = not(Atom), Head = (\+ Atom) ; Head = Written )
    ;   Term = (Probability ::\+ Atom),
        Head = (\+ Atom)
    ).

%   As in ProbLog, `\+ wet :- roof` makes wet false whatever else proves it. It is
%   kept as a clause of 'not wet', and each clause of wet ends by denying that.

inhibitor(Head, Inhibitor) :-
    Head =.. [Name|Arguments],
    atom_concat('not ', Name, Opposite),
    Inhibitor =.. [Opposite|Arguments].

unless_inhibited(KB, Head, Body0, Body) :-
    functor(Head, Name, Arity),
    (   KB:'$setting'(inhibited(Name/Arity))
    ->  inhibitor(Head, Inhibitor),
        Body = (Body0, \+ Inhibitor)
    ;   Body = Body0
    ).

finish_directive(KB, read(Id, _, _, Effects)) :-
    (   memberchk(imports(_, _), Effects)
    ->  at_clause(Id, import_libraries(KB, Effects))
    ;   member(combines(Name/Arity), Effects),
        \+ KB:'$own'(Name, Arity, _),
        KB:'$setting'(sandbox)
    ->  at_clause(Id, refuse("in the sandbox, a table's ~q must be a rule of the KB", [Name/Arity]))
    ;   true
    ).

walk_rule(Scope, read(Id, Clause0, _, _), Clause, Mentions) :-
    at_clause(Id, clause_mentions(Clause0, Clause, Scope, Mentions, [])).

clause_mentions((:- Goal), (:- Goal), _) --> [].
clause_mentions((Head0 :- Body0), (Head :- Body), Scope) -->
    head_mentions(Scope, Head0, Head),
    goal_mentions(Body0, Body, Scope).
clause_mentions((Head0, Guard0 => Body0), (Head, Guard => Body), Scope) -->
    head_mentions(Scope, Head0, Head),
    goal_mentions((Guard0, Body0), (Guard, Body), Scope).
clause_mentions(choice(Shares, Heads0, Body0), choice(Shares, Heads, Body), Scope) -->
    foldl(head_mentions(Scope), Heads0, Heads),
    goal_mentions(Body0, Body, Scope).

head_mentions(Scope, Head0, Head, Mentions, Rest) :-
    goal_mentions(Head0, Head, Scope, Found, Rest),
    (   subsumes_term([calls(_, _)|_], Found)
    ->  Found = [_|Mentions]
    ;   Mentions = Found
    ).

keep_rule(KB, read(Id, Written, Bindings, Effects), Clause, Mentions, Summary) :-
    at_clause(Id, summary(Mentions, Bindings, Summary0, Slots)),
    term_singletons(Written, Singletons),
    findall(lone(Name), ( member(Name=Lone, Bindings), free_variables(Lone, Singletons, []) ), Lones),
    findall(Effect, ( member(Effect, Effects), Effect \= imports(_, _) ), Declared),
    append([Summary0, Lones, Declared], Summary),
    assertz(KB:'$rule'(Id, Slots, Clause)).

%!  add_clauses(+KB, +Clauses, -Done) is det.
%
%   Each of Clauses is fact(Id, Fact), or rule(Id, Constants) for a rule that
%   new_program/7 has read.

add_clauses(KB, Clauses, true) :-
    b_setval(crewlog_kb, KB),
    forall(member(Clause, Clauses), add_clause(Clause, KB)).

add_clause(fact(Id, Fact), KB) :-
    (   unless_inhibited(KB, Fact, true, true)
    ->  catch(assertz(KB:Fact, Reference), Error, at_clause(Id, throw(Error))),
        assertz(KB:'$origin'(Id, Reference))
    ;   add_rule((Fact :- true), Id, KB)
    ).
add_clause(rule(Id, Constants), KB) :-
    retract(KB:'$rule'(Id, Slots, Clause)),
    maplist(fill_slot, Slots, Constants),
    at_clause(Id, add_rule(Clause, Id, KB)).

%   Where Python leaves a spelling unbound, the constant stays as it was written.

fill_slot(Constant-Spelled, Spelled) :-
    ignore(Spelled = Constant).

add_rule((:- Goal), _, KB) :-
    (   KB:Goal
    ->  retractall(KB:'$treatment'(_, _, _, _))
    ;   refuse("the directive failed", [])
    ).
add_rule((\+ Head :- Body), Id, KB) :-
    !,
    inhibitor(Head, Inhibitor),
    add_rule((Inhibitor :- Body), Id, KB).
add_rule((Head :- Given), Id, KB) :-
    unless_inhibited(KB, Head, Given, Written),
    (   Written == true
    ->  Body = true
    ;   subsumes_term('$choice'(_, _, _), Written)
    ->  Body = Written,
        note_grounding(KB, Head, by_clause)
    ;   guarded(Written, KB, rule(Id), Body),
        ( has_inner_cut(Body) -> How = natively ; How = tabled ),
        note_grounding(KB, Head, How)
    ),
    add_written((Head :- Written), (Head :- Body), Id, KB).
add_rule(choice(Probabilities, Heads, Body), Id, KB) :-
    term_variables(Heads-Body-Probabilities, Variables),
    assertz(KB:'$alternatives'(Id, Variables, Probabilities, Heads)),
    ( Body == true -> Chosen = Choice ; Chosen = (Body, Choice) ),
    Choice = '$choice'(Id, Index, Variables),
    forall(nth0(Index, Heads, Head), add_rule((Head :- Chosen), Id, KB)).
add_rule((Head, Guard => Given), Id, KB) :-
    unless_inhibited(KB, Head, Given, Written),
    guarded((Guard, !, Written), KB, rule(Id), Body),
    add_written((Head, Guard => Written), ?=>(Head, Body), Id, KB),
    note_grounding(KB, Head, natively).

has_inner_cut((First, Second)) :-
    ( has_inner_cut(First) ; has_inner_cut(Second) ).
has_inner_cut(Branching) :-
    branches(Branching, Branch),
    has_cut(Branch).

has_cut(Goal) :-
    (   Goal == !
    ;   ( Goal = (Part, _) ; Goal = (_, Part) ; branches(Goal, Part) ),
        has_cut(Part)
    ).

branches((Either ; Or), Branch) :- ( Branch = Either ; Branch = Or ).
branches((_ -> Then), Then).
branches((_ *-> Then), Then).
branches(\+ Goal, Goal).

add_written(Written, Clause, Id, KB) :-
    assert_optimised(KB:Clause, Reference),
    assertz(KB:'$origin'(Id, Reference)),
    (   Written == Clause
    ->  true
    ;   assertz(KB:'$written'(Reference, Written))
    ).

%   Compiled arithmetic is about twice as fast. Arithmetic that cannot be compiled
%   is left to raise its error when it runs.

assert_optimised(Clause, Reference) :-
    current_prolog_flag(optimise, Before),
    (   setup_call_cleanup(set_prolog_flag(optimise, true),
                           catch(assertz(Clause, Reference), error(_, _), fail),
                           set_prolog_flag(optimise, Before))
    ->  true
    ;   assertz(Clause, Reference)
    ).

%!  close_program(+KB, -Unsafe) is det.
%
%   Make false each predicate that a rule calls and that nothing has defined.
%   Unsafe has an Id-Message for each call in a rule that the sandbox will refuse.

close_program(KB, Unsafe) :-
    findall(Id-Message, KB:'$setting'(unsafe(Id, Message)), Unsafe),
    forall(( KB:'$setting'(undefined(Name/Arity)),
             functor(Head, Name, Arity),
             \+ predicate_property(KB:Head, defined)
           ),
           (   of_problog(Name),
               KB:'$alternatives'(_, _, _, _)
           ->  assertz(KB:(Head :- crewlog_program:missing(Name/Arity)))
           ;   dynamic(KB:Name/Arity)
           )).

%   ProbLog's built-ins and libraries that crewlog lacks. To take one for false
%   would give a wrong probability.

of_problog(Name) :-
    memberchk(Name, [ all, all_or_none, avg, call_in_scope, call_nc, cmd_args, create_scope,
                      dbreference, debugprint, error, find_scope, foldl_noinit, groupby, head,
                      make_list, max, min, module, nocache, possible, primitive, sample_uniform1,
                      simple, sub_list, subquery, subquery_in_scope, sum, try_call, unknown, unzip,
                      write, writeln, writenl, zip
                    ]).

missing(Indicator) :-
    nb_current(crewlog_grounding, true),
    refuse("crewlog does not have ProbLog's ~q; define it, or declare it dynamic to have it false",
           [Indicator]).

%!  remove_clauses(+KB, +Ids, -Done) is det.

remove_clauses(KB, Ids, true) :-
    forall(( member(Id, Ids), retract(KB:'$origin'(Id, Reference)) ), erase(Reference)).
