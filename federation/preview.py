"""A dry run: what would leave a site, with nothing sent."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..kb.knowledge_base import KnowledgeBase
from ..kb.sharing import DEFAULT_EPSILON
from ..tabulation import tabulated
from .site import Say, Site, silent


class Preview(NamedTuple):
    """A site's first message to the server, field by field, with lists for its arrays."""

    processes: list[str]
    tallies: list[dict[str, Any]]
    platform: dict[str, list[str]]
    policies: list[dict[str, Any]]

    def __str__(self) -> str:
        lines = [f"Processes: {', '.join(self.processes) or 'none'}"]
        lines += [f"Platform, {key}: {', '.join(of)}" for key, of in self.platform.items() if of]
        for release in self.tallies:
            rows = [
                (robot, process, *counts)
                for robot, row in zip(release["robots"], release["counts"], strict=True)
                for process, counts in zip(release["processes"], row, strict=True)
            ]
            lines += [
                f"Tallies, with noise at epsilon {release['epsilon']:g}:",
                tabulated(["robot", "process", "succeeded", "failed", "unmarked"], rows),
            ]
        lines += [f"Policy: {json.dumps(policy, ensure_ascii=False)}" for policy in self.policies]
        if self.policies:
            lines.append("Each round also sends updates of the policies, with no noise.")
        return "\n".join(lines)


def preview(
    kb: KnowledgeBase,
    epsilon: float = DEFAULT_EPSILON,
    say: Say = silent,
    *,
    share_policies: bool = False,
) -> Preview:
    """What the KB's next run at this epsilon would send, if its executions stay as they are.

    The noise is kept in the KB for that run. No privacy is spent until then.
    """
    offer = Site(kb, epsilon, say, share_policies=share_policies).offer(dry_run=True)
    return Preview(**json.loads(json.dumps(offer, default=lambda array: array.tolist())))
