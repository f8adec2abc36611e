"""The `crewlog` command."""

from __future__ import annotations

import warnings
from typing import Any

import click

from ..errors import CrewlogError, CrewlogWarning
from . import (
    allocation,
    behaviour,
    demo,
    evaluation,
    executions,
    exploration,
    federation,
    inspection,
    learning,
    missions,
    query,
    repl,
    review,
    service,
)
from .common import note


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order in which a new user meets them.

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", CrewlogWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except CrewlogError as error:
                raise click.ClickException(str(error)) from error
            except BrokenPipeError:
                raise
            except OSError as error:
                raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        demo.demo,
        learning.learn,
        learning.tell,
        executions.record,
        learning.forget,
        learning.backup,
        inspection.info,
        executions.executions,
        query.query,
        query.prob,
        repl.repl,
        service.serve,
        service.mcp,
        allocation.who,
        allocation.roles,
        allocation.allocate,
        missions.plan,
        allocation.silent,
        exploration.explore,
        exploration.mission,
        evaluation.evaluate,
        review.review,
        review.report,
        allocation.replay,
        inspection.export,
        behaviour.observe,
        behaviour.segments,
        behaviour.imitate,
        behaviour.policies,
        behaviour.decide,
        behaviour.doubts,
        behaviour.correct,
        federation.federate,
    ],
)
@click.version_option(package_name="crewlog")
def main() -> None:
    """Read what a team of robots has done, and answer who should do what next.

    KB is one SQLite file, which `crewlog learn` creates. Start with `crewlog demo`.
    """
