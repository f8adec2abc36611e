"""A decision tree as Prolog clauses."""

from __future__ import annotations

import re

from ...imitation.tree import Comparison, TreePolicy
from ...prolog.terms import shown


def as_prolog(name: str, tree: TreePolicy) -> str:
    """A clause of `policy_rule(Name, Features, Behaviour)` for each of the tree's choices."""
    features = tree.encoding
    variables: dict[str, str] = {}
    for position, feature in enumerate(features.names, 1):
        word = "".join(map(str.capitalize, re.findall("[A-Za-z0-9]+", feature)))
        word = word if word[:1].isalpha() else f"X{word}"
        variables[feature] = f"{word}_{position}" if word in variables.values() else word
    owners = {at: feature for feature, positions in features.positions.items() for at in positions}

    def goal(test: Comparison) -> str:
        feature = owners[test.column]
        if feature not in features.texts:
            return f"{variables[feature]} {'>' if test.is_above else '=<'} {shown(test.threshold)}"
        text = features.texts[feature][features.positions[feature].index(test.column)]
        return " ".join([variables[feature], "==" if test.is_above else r"\==", shown(text)])

    clauses = []
    for tests, behaviour in tree.rules():
        used = {owners[test.column] for test in tests}
        state = ", ".join(word if feature in used else "_" for feature, word in variables.items())
        body = " :-\n    " + ",\n    ".join(map(goal, tests)) if tests else ""
        clauses.append(f"policy_rule({shown(name)}, [{state}], {shown(behaviour)}){body}.")
    return "\n".join(clauses)
