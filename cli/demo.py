"""`crewlog demo`."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

import click

from ..errors import CrewlogError


@click.command()
@click.argument(
    "scenario",
    type=click.Choice(["rescue", "warehouse", "perimeter", "recycling"]),
    default="rescue",
)
@click.option(
    "--keep",
    metavar="KB",
    type=click.Path(path_type=Path),
    help="Leave the demo's KB in this new file.",
)
def demo(scenario: str, keep: Path | None) -> None:
    """Play a simulated scenario from start to finish."""
    if keep and keep.exists():
        raise click.BadParameter(f"{keep} exists already", param_hint="--keep")
    try:
        import_module(f"..examples.{scenario}.story", __package__).play(keep, click.echo)
    except CrewlogError:
        if keep:
            keep.unlink(missing_ok=True)
        raise
