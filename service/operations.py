"""The methods of `KnowledgeBase` that other programs may call, over HTTP or MCP."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import ValidationError

from ..kb.behaviour.results import Decision
from ..kb.dispatch.explanation import Explanation
from ..kb.dispatch.ranking import Candidate
from ..kb.dispatch.result import Allocation
from ..kb.dispatch.silence import Silence
from ..kb.ingest.results import Forgotten, Learned, Told
from ..kb.knowledge_base import KnowledgeBase
from ..kb.probability.inference import Likeliest
from ..kb.review.overview import Overview
from ..planning.exploration.plan import Plan
from ..planning.missions.plan import PlanSummary
from ..planning.replay.result import Replay
from ..readers.logs.options import ReadOptions
from ..review.result import Review
from .schemas import RequestBody, request_model
from .workers import MAX_SECONDS, Reply, Workers


@dataclass(frozen=True)
class Operation:
    """A method, whose signature and docstring say what a request to it holds."""

    name: str
    worker: Literal["questions", "searches", "goals", "reports", "replays", "changes"]
    result: Any
    hints: Mapping[str, str] = field(default_factory=dict)
    """Where a request differs from the signature. See `request_model`."""
    seconds: float = MAX_SECONDS
    """Its time limit, unless the request gives one."""

    @property
    def writes(self) -> bool:
        return self.worker == "changes"

    @cached_property
    def request(self) -> type[RequestBody]:
        return request_model(self.name, getattr(KnowledgeBase, self.name), self.hints)

    @property
    def description(self) -> str:
        """The method's docstring, but for its arguments and errors."""
        paragraphs = (inspect.getdoc(getattr(KnowledgeBase, self.name)) or "").split("\n\n")
        kept = (text for text in paragraphs if not text.startswith(("Args:", "Raises:", ">>>")))
        return "\n\n".join(" ".join(text.split()) for text in kept)

    async def call(self, workers: Workers, body: bytes) -> Reply:
        """Check a request's JSON, and have a worker answer it."""
        try:
            arguments = self.request.model_validate_json(body or b"{}").arguments()
        except ValidationError as error:
            causes = dict.fromkeys(map(self._cause, error.errors()))
            return Reply.refusal(422, "; ".join(list(causes)[:5]), "InputError")
        is_timed = "seconds" in arguments and "seconds" in self.request.model_fields
        seconds = arguments["seconds"] if is_timed else self.seconds
        reply: Reply = await getattr(workers, self.worker).request(self.name, arguments, seconds)
        return reply

    def _cause(self, error: Mapping[str, Any]) -> str:
        """What is wrong with a request. Context is often put where another method takes it."""
        place, fields = error["loc"][:3], self.request.model_fields
        if not place or place[0] in fields:
            return f"{'.'.join(map(str, place)) or 'the body'}: {error['msg']}"
        if error["type"] != "extra_forbidden":
            return f"{place[0]}: must be a text, a number or a list; give each key as a field"
        hint = "; context goes under given" * ("given" in fields)
        return f"{place[0]}: no such field, only {', '.join(fields)}{hint}"


_Rows = list[dict[str, Any]]
_LEARN_HINTS = {
    **dict.fromkeys(("replace", "add", "dry_run", "rank", "seed", "options"), ""),
    **{name: f"{of.__forward_arg__} | None" for name, of in ReadOptions.__annotations__.items()},
    "rows": "Sequence[Mapping[str, Any]]",
}

OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation("who", "questions", list[Candidate]),
        Operation("why_not", "questions", Explanation),
        Operation("roles", "questions", list[Candidate]),
        Operation("success", "questions", float),
        Operation("duration", "questions", float),
        Operation("silent", "questions", Silence),
        Operation("decide", "questions", Decision),
        Operation("allocate", "searches", Allocation),
        Operation("explore", "searches", Plan),
        Operation("plan", "searches", PlanSummary | str, {"format": "Literal['btcpp'] | None"}),
        Operation("query", "goals", _Rows),
        Operation("prob", "goals", _Rows),
        Operation("likeliest", "goals", Likeliest),
        Operation("predicates", "goals", dict[str, str]),
        Operation("executions", "reports", _Rows),
        Operation("review", "reports", Review),
        Operation("info", "reports", Overview),
        Operation("replay", "replays", Replay, seconds=600),
        Operation("record", "changes", str, {"id": "object | None"}),
        Operation("tell", "changes", Told, {"rules": ""}),
        Operation("update_robots", "changes", int),
        Operation("forget", "changes", Forgotten, {"what": "str"}),
        Operation("learn", "changes", Learned, _LEARN_HINTS),
    )
}
