"""What a tree of everyday English says.

Each clause reports an act or an event. A clause with no robot has that of the clause before.

>>> from .parsing import everyday_tree
>>> tree = everyday_tree("NAME MISHAP COMMA ABORTED the DEED")  # UGV1 slipped, aborted the climb
>>> [(atom.relation, list(atom.context)) for atom in everyday_pattern(tree)]
[('happened_to', []), ('process', ['outcome_word', 'cause'])]
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations, product

from ..errors import InputError
from .parsing import Node
from .semantics import (
    Atom,
    Ending,
    Mention,
    Pattern,
    WordSlot,
    constraint,
    context_of,
    described,
    dispatched,
    mentions_in,
)

# Where a clause has several of these, the first listed counts: "unsuccessfully tried" is a failure.
_ENDINGS = {
    Ending.FAILED: """FAILED FAILED_TO ABORTED ABORT TIMED_OUT CANNOT COULD UNABLE NOT NEVER
        UNSUCCESSFUL FAILURE BADLY""",
    Ending.UNKNOWN: "STOPPED PARTLY",
    Ending.BEGUN: "STARTED TRIED",
    Ending.SUCCEEDED: "COMPLETED COMPLETE SUCCEEDED MANAGED MANAGED_TO ABLE SUCCESSFULLY WELL",
}
_RELATIONS = {"BEFORE": "before", "THEN": "before", "AFTER": "after"}
_RELATIONS |= {"WHILE": "during", "DURING": "during"}
_INTERVENTION, _FAULT = (WordSlot("event", (), name) for name in ("intervention", "fault"))


@dataclass
class _Happening:
    """What one or more robots did, or what happened to them."""

    robots: list[WordSlot]
    what: WordSlot
    """A process or an event."""
    ending: Ending = Ending.UNMARKED
    """For an event, FAILED if it ends what the robot was doing."""
    mentions: list[Mention] = field(default_factory=list)
    context: dict[str, WordSlot] = field(default_factory=dict)
    is_joint: bool = False

    @property
    def is_act(self) -> bool:
        return self.what.sort == "process"

    @property
    def is_failure(self) -> bool:
        return self.is_act and self.ending == Ending.FAILED

    @property
    def doings(self) -> list[tuple[WordSlot, WordSlot]]:
        return [(robot, self.what) for robot in self.robots if self.is_act]


def everyday_pattern(tree: Node) -> Pattern:
    """The pattern of a line, or an InputError if it has the form of a report and says nothing."""
    return _ClauseReader(tree).pattern()


class _ClauseReader:
    """Reads the clauses of a line from left to right."""

    def __init__(self, tree: Node) -> None:
        [self._report] = tree.children
        self._stand_ins = [leaf.label for leaf in tree.leaves()]
        self._clauses: list[_Happening] = []
        self._constraints: Pattern = []
        subjects, actives = tree.find("Subject"), tree.find("Active")
        if not subjects or any(clause.stop <= subjects[0].start for clause in actives):
            raise InputError("expected a robot before the verb")
        self._subject = subjects[0]

    def pattern(self) -> Pattern:
        link: list[str] = []
        opening_link: list[str] = []
        for node in self._report.children:
            if node.label == "Link":
                link = [leaf.label for leaf in node.children]
                opening_link = opening_link if self._clauses else link
            elif node.label in ("Verdict", "Remark", "Aside", "Battery"):
                self._amend(node)
            elif node.children and node.label != "Cause" and not node.find("Retry"):
                self._add(node, link)
                if opening_link and len(self._clauses) == 2:
                    self._relate(self._clauses[1], opening_link, self._clauses[0])
                link = []
        if not self._clauses:
            raise InputError("expected what the robot tried to do")
        for cause in (node for node in self._report.children if node.label == "Cause"):
            self._clauses[0].context |= self._circumstances(cause)
        atoms = [atom for clause in self._clauses for atom in self._atoms(clause)]
        return atoms + self._constraints

    def _add(self, node: Node, link: list[str]) -> None:
        subject = next(iter(node.find("Subject")), None)
        self._subject = subject or self._subject
        robots = [WordSlot("robot", name.words) for name in self._subject.find("RobotID")]
        clause = self._act(node, robots, link) if node.find("Process") else _event(node, robots)
        self._check(node, clause, link, has_subject=subject is not None)
        if self._clauses:
            is_noun = node.children[0].label == "Mishap" and node.find("Event")[0].find("TROUBLE")
            if self._clauses[-1].is_failure and link == ["COMMA"] and is_noun:
                self._clauses[-1].context.setdefault("cause", WordSlot("event", node.words))
                return
            self._explain(self._clauses[-1], link, clause, node)
            self._relate(self._clauses[-1], link, clause)
        self._clauses.append(clause)

    def _act(self, node: Node, robots: list[WordSlot], link: list[str]) -> _Happening:
        [verb] = node.find("Process")
        particles = [at for particle in node.find("Particle") for at in particle.words]
        act = _Happening(robots, WordSlot("process", (*verb.words, *particles)))
        act.robots += [WordSlot("robot", p.find("RobotID")[0].words) for p in node.find("Partner")]
        act.is_joint = not self._subject.find("BOTH", "NEITHER")
        act.mentions = self._mentions(node)
        act.ending, act.context = self._ending(node)
        if self._subject.find("NEITHER"):
            act.ending = Ending.FAILED
        elif node.find("WRONG") and act.ending in (Ending.UNMARKED, Ending.SUCCEEDED):
            act.ending = Ending.UNKNOWN  # It may have picked the wrong box, or only found one.
        elif act.ending == Ending.UNMARKED:
            is_complete = "AFTER" in link or "BEFORE" in link
            if node.find("Unfinished") or (node.label == "Gerund" and not is_complete):
                act.ending = Ending.BEGUN
            elif node.find("Success") or not self._subject.find("ROBOT"):
                act.ending = Ending.SUCCEEDED  # "Robot r1 docked" is the paper's, and marks none.
        act.context |= self._circumstances(node)
        for occasion in node.find("Occasion") if act.is_failure else ():
            act.context.setdefault("cause", WordSlot("event", occasion.children[-1].words))
        return act

    def _mentions(self, node: Node) -> list[Mention]:
        phrases = node.find("OP", "Phrase", "Direction")
        mentions = mentions_in(phrases, self._stand_ins)
        if mentions and mentions[0].role == "OF":  # "the inspection of pipe 2"
            mentions[0] = mentions[0]._replace(role="")
        if phrases and phrases[0].label == "OP" and phrases[0].find("IT"):
            targets = [m for clause in self._clauses for m in clause.mentions if not m.role]
            return [target._replace(kind=None) for target in targets[-1:]] + mentions
        return mentions

    def _ending(self, node: Node) -> tuple[Ending, dict[str, WordSlot]]:
        """The outcome that a clause marks, and the context that its words for it give."""
        marks = node.find("OutcomeWord")
        for ending, labels in _ENDINGS.items():
            for leaf in (leaf for mark in marks for leaf in mark.children):
                if leaf.label in labels.split():
                    context = {"outcome_word": WordSlot("outcome_word", leaf.words)}
                    if leaf.label == "TIMED_OUT":
                        context["cause"] = WordSlot("event", leaf.words)
                    return ending, context
        return Ending.UNMARKED, {}

    def _circumstances(self, node: Node) -> dict[str, WordSlot]:
        """Why, how often and for how long."""
        causes = [cause.children[-1] for cause in node.find("Cause")]
        found = {"cause": causes, "times": node.find("Times"), "measure": node.find("Amount")}
        sorts = {"cause": "event"}
        return {k: WordSlot(sorts.get(k, k), nodes[0].words) for k, nodes in found.items() if nodes}

    def _check(self, node: Node, clause: _Happening, link: list[str], has_subject: bool) -> None:
        """Refuse what has the form of a report and may mean something else."""
        verbs = [self._stand_ins[c.what.words[0]] for c in (*self._clauses, clause) if c.is_act]
        is_denied = bool(self._subject.find("NEITHER"))
        if node.find("COULD") and not is_denied:
            raise InputError("'could' does not say whether the robot did it")
        if is_denied and not node.find("COULD", "Did"):
            raise InputError("expected what neither robot did or could do")
        is_aside = link == ["COMMA"] and self._stand_ins[node.start] == "ING"
        if node.label == "Gerund" and not (is_aside or _RELATIONS.keys() & link):
            raise InputError("expected a verb in the past tense")  # "washed the pump and housing"
        if clause.is_act and node.find("Did"):
            if verbs[-1] == "PRESENT" and not has_subject and "PRESENT" not in verbs[:-1]:
                raise InputError("expected a verb in the past tense")
            if verbs[-1] == "SEND" and all(mention.role for mention in clause.mentions):
                raise InputError("expected what the robot sent")

    def _explain(self, earlier: _Happening, link: list[str], later: _Happening, node: Node) -> None:
        """Let a mishap be the cause of the failure that is reported with it."""
        if earlier.robots != later.robots or earlier.is_act == later.is_act:
            return
        act, event = (earlier, later) if earlier.is_act else (later, earlier)
        if node.label == "Gerund" and {"WHILE", "DURING"} & {*link}:
            act.ending = Ending.FAILED if event.ending == Ending.FAILED else act.ending
        is_sequel = act is earlier and link != ["COMMA"] and "AFTER" not in link
        if act.is_failure and not is_sequel and "BUT" not in link:
            act.context.setdefault("cause", event.what)

    def _relate(self, first: _Happening, link: list[str], second: _Happening) -> None:
        if "TCO" in link:
            raise InputError("this temporal constraint needs 'robot' before each robot's name")
        for relation in (_RELATIONS[word] for word in link if word in _RELATIONS):
            for one, other in product(first.doings, second.doings):
                self._constraints += constraint(relation, one, other)

    def _amend(self, node: Node) -> None:
        """Take in a closing remark on the clause before: its outcome, cause or other context."""
        if not self._clauses:
            raise InputError("expected what the robot tried to do")
        last = self._clauses[-1]
        if self._stand_ins[node.start - 1] == "BUT" and node.label == "Remark":
            mark = last.context.get("outcome_word")  # "tried to dock but the charger was occupied"
            if mark and self._stand_ins[mark.words[0]] == "TRIED":
                last.ending = Ending.FAILED
        if node.label == "Battery":
            last.context["battery"] = WordSlot("battery", (node.stop - 1,))
        elif node.label == "Verdict" and last.ending == Ending.BEGUN:
            last.ending, context = self._ending(node)
            last.context |= context | self._circumstances(node)
        elif node.label == "Aside" and last.is_act:
            is_cause = last.is_failure and node.find("NO") and "cause" not in last.context
            last.context["cause" if is_cause else "remark"] = WordSlot("event", node.words)
        elif node.label == "Remark" and last.is_failure and not node.find("PERSON"):
            last.context.setdefault("cause", WordSlot("event", node.words))
        else:
            raise InputError("expected a remark to be the cause of a failure")

    def _atoms(self, clause: _Happening) -> Pattern:
        if not clause.is_act:
            times = {key: slot for key, slot in clause.context.items() if key == "times"}
            return [Atom("happened_to", (r, clause.what), context=times) for r in clause.robots]
        context = context_of(clause.mentions) | clause.context
        atoms = [Atom("process", doing, clause.ending, context) for doing in clause.doings]
        about = [atom for doing in clause.doings for atom in described(doing, clause.mentions)]
        atoms += [atom for at, atom in enumerate(about) if atom not in about[:at]]
        if clause.ending in (Ending.UNMARKED, Ending.SUCCEEDED):
            verb = self._stand_ins[clause.what.words[0]]
            atoms += [a for r in clause.robots for a in dispatched(r, verb, clause.mentions)]
        for one, other in combinations(clause.doings if clause.is_joint else (), 2):
            atoms += constraint("equal", one, other)
        return atoms


def _event(node: Node, robots: list[WordSlot]) -> _Happening:
    if node.label == "Intervention":
        return _Happening(robots, _INTERVENTION)
    word = node.find("Event")[0].children[-1]
    what = _FAULT if word.label == "FAILED" else WordSlot("event", word.words)
    ending = Ending.FAILED if word.label in ("ACCIDENT", "FAILED") else Ending.UNMARKED
    event = _Happening(robots, what, ending)
    for times in node.find("Times"):
        event.context["times"] = WordSlot("times", times.words)
    return event
