"""Boosted trees for what an additive model cannot say: conjunctions, and sharp thresholds.

LightGBM grows them. They are kept as tables of bits, so that a question needs only numpy: each
value of each input marks the leaves that it allows (Lucchese and others, QuickScorer, 2015). Where
a key is not given, several leaves remain, and the tree gives their mean.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import CrewlogWarning
from .context import TIME, Encoding, Rows, steps_of
from .dispersion import dispersion
from .groups import Flags, Floats, Ints

Loss = Literal["binary", "l1"]
Bytes = NDArray[np.uint8]

DEPTHS = {"binary": 3, "l1": 5}
"""The most conditions in a conjunction. A duration says more than an outcome, and bears more."""
MOST_TREES, PATIENCE = 200, 8
BUDGET = 900_000
"""The most trees times rows."""
FEWEST_ROWS, FEWEST_HELD_OUT = 300, 300
"""For any trees, and to judge a blend with them."""
SHARES = np.linspace(0, 1, 11)
"""Those that the trees may have in a blend with an additive model."""
STANDARD_ERRORS, LEAST_GAIN = 0.5, 0.005
"""By how much the trees must win on held-out rows: in standard errors, and as a share."""
_SETTINGS = {
    "learning_rate": 0.2,
    "min_data_in_leaf": 20,
    "min_data_per_group": 30,
    "lambda_l2": 1.0,
    "cat_l2": 10.0,
    "max_cat_to_onehot": 8,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
_IS_SET = (np.arange(256)[:, None] >> np.arange(8)) & 1


@dataclass(frozen=True, eq=False)
class Trees:
    """Their inputs are the robot, the process and then the features."""

    features: Sequence[Encoding]
    masks: Sequence[Bytes]
    """For each input, shape (values, trees, leaves / 8). The last row is for an unknown value."""
    leaves: Floats
    """Shape (2, trees, leaves): each leaf's value, and how many rows it had."""
    share: float
    """Theirs in a blend with an additive model."""
    optimism: float
    """Their loss on rows that they have not seen, over that on rows that they have."""

    def predict(self, rows: Rows) -> Floats:
        allowed: Bytes = np.full(1, 255, np.uint8)
        for values, masks in zip(_inputs(self.features, rows), self.masks, strict=True):
            allowed = allowed & masks[np.minimum(values, len(masks) - 1)]
        firsts = np.arange(0, self._sums.size, 256, dtype=np.int32).reshape(self._sums.shape[:2])
        sums: Any = sum(
            np.asarray(self._sums.take(first + allowed[..., at]))
            for at, first in enumerate(firsts.T)
        )
        return np.asarray((sums.real / sums.imag).sum(-1), float)

    def beside(self, rows: Rows, target: Floats, loss: Loss, rival: Floats) -> Trees | None:
        """The same trees, with no more of a share than suits a rival on the rows that both saw.

        Trees that miss what the rival sees there, such as a rare and sharp trouble, would only
        dilute it, however they fared on a few held-out rows.
        """
        shares = SHARES[self.share >= SHARES]
        best = _blend_losses(loss, target, rival, self.predict(rows), shares).mean(1).argmin()
        return replace(self, share=float(shares[best])) if best else None

    @cached_property
    def _sums(self) -> NDArray[np.complex64]:
        """By tree, byte of a mask and its value: the leaves' total, plus i times their rows."""
        values, sizes = self.leaves.reshape(2, self.leaves.shape[1], -1, 8)
        return np.asarray((values + 1j) * sizes @ _IS_SET.T, np.complex64)


class TreeInputs(NamedTuple):
    """Rows as LightGBM takes them. The inputs are the robot, the process and the features."""

    features: Sequence[Encoding]
    places: Sequence[Ints]

    @classmethod
    def of(cls, rows: Rows) -> TreeInputs | None:
        """None if the rows are too few for trees, or the system lacks OpenMP."""
        if len(rows.robot) < FEWEST_ROWS:
            return None
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            message = f"conjunctions are not learned: LightGBM needs libgomp or libomp ({error})"
            warnings.warn(message, CrewlogWarning, stacklevel=1)
            return None
        columns = (item for item in rows.context.items() if item[0] != TIME)
        features = [feature for key, column in columns for feature in steps_of(key, column)]
        return cls(features, _inputs(features, rows))

    @property
    def matrix(self) -> NDArray[np.float32]:
        places = np.column_stack(self.places)
        return np.where(places < 0, np.nan, places).astype(np.float32)

    def boosted(
        self,
        loss: Loss,
        target: Floats,
        trees: int,
        *,
        is_held_out: Flags | None = None,
        settings: Mapping[str, float] | None = None,
    ) -> Any:
        """A `lightgbm.Booster`. It stops early when it does no better on any held-out rows."""
        import lightgbm

        categories = [0, 1, *(at for at, f in enumerate(self.features, 2) if f.shape == "levels")]
        shape = {"objective": loss, "max_depth": DEPTHS[loss], "num_leaves": 2 ** DEPTHS[loss]}
        chosen = {**_SETTINGS, **shape, **(settings or {})}
        data = lightgbm.Dataset(self.matrix, target, categorical_feature=categories, params=chosen)
        if is_held_out is None:
            return lightgbm.train(chosen, data, trees)
        learned, held_out = (
            data.subset(np.flatnonzero(of).tolist()) for of in (~is_held_out, is_held_out)
        )
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        return lightgbm.train(chosen, learned, trees, [held_out], callbacks=[stopping])


def boost(
    rows: Rows,
    target: Floats,
    loss: Loss,
    rival: Callable[[Flags], Floats],
    is_held_out: Flags,
    clusters: Sequence[Ints],
) -> Trees | None:
    """Trees, unless no blend with them beats a rival model on the held-out rows.

    Args:
        rival: Fits that model without some rows, and predicts them.
        clusters: As for `dispersion`.
    """
    if (
        is_held_out.all()
        or is_held_out.sum() < FEWEST_HELD_OUT
        or (table := TreeInputs.of(rows)) is None
    ):
        return None
    most, held_out = min(MOST_TREES, BUDGET // len(target)), table.matrix[is_held_out]
    trial = table.boosted(loss, target, most, is_held_out=is_held_out)
    predicted = trial.predict(held_out, raw_score=True, num_threads=1)
    losses = _blend_losses(loss, target[is_held_out], rival(is_held_out), predicted, SHARES)
    best = losses.mean(1).argmin()
    gains = losses[0] - losses[best]
    spread = dispersion(gains - gains.mean(), [labels[is_held_out] for labels in clusters])
    error = np.sqrt(gains.var() * spread / len(gains))
    if gains.mean() <= max(STANDARD_ERRORS * error, LEAST_GAIN * losses[0].mean()):
        return None
    whole = table.boosted(loss, target, trial.best_iteration * 5 // 4)
    roots = [tree["tree_structure"] for tree in whole.dump_model()["tree_info"]]
    sizes = [rows.robot.max() + 1, rows.process.max() + 1, *(f.size for f in table.features)]
    seen = whole.predict(held_out, raw_score=True, num_threads=1)
    optimism = losses[-1].mean() / (_losses(loss, target[is_held_out], seen).mean() + 1e-9)
    tables = _as_tables(roots, sizes, 2 ** DEPTHS[loss])
    return Trees(table.features, *tables, float(SHARES[best]), float(np.clip(optimism, 1, 2)))


def _inputs(features: Sequence[Encoding], rows: Rows) -> list[Ints]:
    """Each row's robot, process and place among each feature's points; -1 where it is unknown."""
    places = (f.places(rows.context[f.key]) if f.key in rows.context else -1 for f in features)
    return [rows.robot, rows.process, *map(np.asarray, places)]


def _blend_losses(loss: Loss, target: Floats, rival: Floats, own: Floats, shares: Floats) -> Floats:
    """Shape (shares, rows)."""
    return _losses(loss, target, rival + shares[:, None] * (own - rival))


def _losses(loss: Loss, target: Floats, predicted: Floats) -> Floats:
    if loss == "l1":
        return np.abs(predicted - target)
    return np.asarray(np.logaddexp(0, predicted) - target * predicted)


def _as_tables(
    roots: Sequence[Mapping[str, Any]], sizes: Sequence[int], width: int
) -> tuple[list[Bytes], Floats]:
    """From the nodes of LightGBM's `dump_model`."""
    masks = [np.full((size + 1, len(roots)), 2**width - 1, f"<u{width // 8}") for size in sizes]
    leaves = np.zeros((2, len(roots), width))

    def leaves_under(node: Mapping[str, Any], tree: int) -> int:
        if "leaf_value" in node:
            leaf = node.get("leaf_index", 0)
            leaves[:, tree, leaf] = node["leaf_value"], node.get("leaf_count", 1)
            return int(1 << leaf)
        left, right = (leaves_under(node[f"{side}_child"], tree) for side in ("left", "right"))
        own = masks[node["split_feature"]][:-1, tree]
        if node["decision_type"] == "==":
            goes_left = np.isin(np.arange(len(own)), [*map(int, node["threshold"].split("||"))])
        else:
            goes_left = np.arange(len(own)) <= node["threshold"]
        own &= ~np.where(goes_left, right, left).astype(own.dtype)
        return left | right

    for tree, root in enumerate(roots):
        leaves_under(root, tree)
    return [of[..., None].view(np.uint8) for of in masks], leaves
