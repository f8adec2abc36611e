"""A decision diagram over random choices, and what its weighted count answers.

Numbers are decimals, whose range is such that the probability of long evidence never becomes 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from operator import mul
from typing import NamedTuple

Weights = Sequence[Sequence[float]]
"""For each choice, the probability of each of its outcomes."""

ARITHMETIC = Context(prec=28)
_ZERO, _ONE = Decimal(0), Decimal(1)


class Circuit(NamedTuple):
    """Node 0 is false and node 1 is true. Any other leads to one node for each outcome."""

    layers: Sequence[tuple[int, Sequence[Sequence[int]]]]
    """From the bottom up: a choice, and each of its nodes as its number and then its children's."""
    size: int
    outputs: Sequence[int]

    @classmethod
    def beside(cls, circuits: Sequence[Circuit]) -> Circuit:
        """One circuit with the outputs of them all."""
        layers, size, outputs = [], 2, []
        for circuit in circuits:
            new = [0, 1, *range(size, size + circuit.size - 2)]
            for choice, nodes in circuit.layers:
                layers.append((choice, [[new[number] for number in node] for node in nodes]))
            outputs += [new[output] for output in circuit.outputs]
            size += circuit.size - 2
        return cls(layers, size, outputs)

    def probabilities(self, weights: Weights) -> list[Decimal]:
        """The probability of each output."""
        with localcontext(ARITHMETIC):
            values = self._values(weights)
        return [values[output] for output in self.outputs]

    def conditionals(self, weights: Weights, output: int) -> dict[int, list[Decimal]]:
        """For each choice, the probability of an output given each of its outcomes."""
        with localcontext(ARITHMETIC):
            values, reach = self._values(weights), [_ZERO] * self.size
            total, reach[self.outputs[output]] = values[self.outputs[output]], _ONE
            given: dict[int, list[Decimal]] = {}
            for choice, nodes in reversed(self.layers):
                shares = _decimals(weights[choice])
                row = given.setdefault(choice, [total] * len(shares))
                for node, *children in nodes:
                    if here := reach[node]:
                        for outcome, child in enumerate(children):
                            reach[child] += here * shares[outcome]
                            row[outcome] += here * (values[child] - values[node])
        return given

    def likeliest(self, weights: Weights, output: int) -> tuple[dict[int, int], Decimal]:
        """Each choice's outcome in the likeliest world where an output holds, and its probability.

        Weights count relative to their choice's greatest, so that a choice which is skipped takes
        its likeliest outcome at no cost.
        """
        with localcontext(ARITHMETIC):
            values = [_ZERO, _ONE, *[_ZERO] * (self.size - 2)]
            best, world, scale = {}, {}, _ONE
            for choice, nodes in self.layers:
                shares = _decimals(weights[choice])
                world[choice], scale = shares.index(top := max(shares)), scale * top
                for node, *children in nodes:
                    ways = [s / top * values[c] for s, c in zip(shares, children, strict=True)]
                    values[node] = max(ways)
                    outcome = ways.index(values[node])
                    best[node] = choice, outcome, children[outcome]
            node = self.outputs[output]
            probability = values[node] * scale
        while node in best:
            choice, world[choice], node = best[node]
        return world, probability

    def _values(self, weights: Weights) -> list[Decimal]:
        values = [_ZERO, _ONE, *[_ZERO] * (self.size - 2)]
        for choice, nodes in self.layers:
            if len(weights[choice]) == 2:
                no = max(_ONE - (yes := Decimal(repr(weights[choice][0]))), _ZERO)
                for node, high, low in nodes:
                    values[node] = yes * values[high] + no * values[low]
            else:
                shares = _decimals(weights[choice])
                for node, *children in nodes:
                    values[node] = sum(map(mul, shares, [values[c] for c in children]), _ZERO)
        return values


def _decimals(shares: Sequence[float]) -> list[Decimal]:
    """As they were written. The last outcome takes what the others leave."""
    given = [Decimal(repr(share)) for share in shares[:-1]]
    return [*given, max(_ONE - sum(given), _ZERO)]
