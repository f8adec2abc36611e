"""`crewlog federate`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import click

from .common import echo_answer, json_option, kb_argument, note, open_kb, progress_bar

if TYPE_CHECKING:
    from ..federation.preview import Preview
    from ..federation.settings import Settings

Command = Callable[..., None]

_address_option = click.option(
    "--address",
    metavar="HOST:PORT",
    default="127.0.0.1:9092",
    show_default=True,
    help="On loopback. Reach another machine through a tunnel, such as ssh -L.",
)


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda to, option: option(to), reversed(options), command)


_site_options = _options(
    click.option(
        "--epsilon",
        default=3.0,
        show_default=True,
        help="The most privacy that one execution may cost, from 0.5 to 20. Less means more noise.",
    ),
    click.option(
        "--share-policies",
        is_flag=True,
        help="Also send updates of the policies. They have no privacy guarantee.",
    ),
    click.option(
        "--dry-run", is_flag=True, help="Show what would leave, noise and all, and send nothing."
    ),
)
_run_options = _options(
    click.option("--rounds", type=int, help="Of training, for policies.  [default: 10]"),
    click.option(
        "--scheme",
        "schemes",
        metavar="NAME",
        multiple=True,
        help="How policies are learned; repeat it to combine them. One of teacher-weighting, "
        "parameter-weighting, clustering, transfer, multi-task, meta, personal, "
        "or average for none of these.  [default: the first two]",
    ),
    click.option("--steps", type=int, help="For each teacher in each round.  [default: 150]"),
    click.option("--clusters", type=int, help="Styles that clustering finds.  [default: 2]"),
    click.option("--seed", type=int, help="Of the policies' start and batches.  [default: 0]"),
    json_option,
)


def _settings(**options: Any) -> Settings:
    from ..federation.settings import Settings

    return Settings(**{name: value for name, value in options.items() if value not in (None, ())})


def _preview(path: str, epsilon: float, share_policies: bool) -> Preview:
    from ..federation.preview import preview

    with open_kb(path) as kb:
        return preview(kb, epsilon, note, share_policies=share_policies)


@click.group()
def federate() -> None:
    """Learn across sites without pooling their logs.

    Sites share differentially private tallies of each robot's successes and failures and, if
    they ask to, the policies that they have in common. Results are stored in each KB as the
    source `shared`.
    """


@federate.command()
@click.argument("paths", metavar="KB KB...", nargs=-1, type=click.Path(dir_okay=False))
@_site_options
@_run_options
@click.option("--state", type=click.Path(dir_okay=False), help="Save each round here, to resume.")
def local(
    paths: tuple[str, ...],
    epsilon: float,
    share_policies: bool,
    dry_run: bool,
    state: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Let KBs on this machine learn from each other."""
    from ..federation.local import federate

    settings = _settings(**given)
    if dry_run:
        previews = {path: _preview(path, epsilon, share_policies) for path in paths}
        if not previews:
            raise click.UsageError("name the KBs to show")
        text = "\n\n".join(f"From {path}\n{shown}" for path, shown in previews.items())
        return echo_answer(previews if as_json else text, as_json)
    notes: list[str] = []
    terms: dict[str, Any] = {"epsilon": epsilon, "share_policies": share_policies, "state": state}
    with progress_bar() as progress:
        summary = federate(paths, settings, progress=progress, say=notes.append, **terms)
    for line in notes:
        note(line)
    echo_answer(summary, as_json)
    if len(summary.stored) < len(paths):
        raise click.ClickException("not every KB stored the results")
    return None


@federate.command()
@click.option("--sites", default=2, show_default=True, help="How many to wait for.")
@_address_option
@_run_options
@click.option(
    "--timeout", default=300.0, show_default=True, help="Seconds that a round waits for a site."
)
@click.option(
    "--state",
    type=click.Path(dir_okay=False),
    default="federation.state",
    show_default=True,
    help="Each round is saved here until the run ends, and a restart resumes from it.",
)
def serve(
    sites: int, address: str, timeout: float, state: str, as_json: bool, **given: Any
) -> None:
    """Lead a run of sites that join from other machines."""
    from ..federation.remote import serve

    settings = _settings(**given)
    summary = serve(sites, settings, address=address, state=state, timeout=timeout, say=note)
    echo_answer(summary, as_json)


@federate.command()
@kb_argument
@_address_option
@click.option("--name", help="The site's name in the run; by default that of the KB's file.")
@click.option(
    "--patience", default=600.0, show_default=True, help="Seconds to wait for an absent server."
)
@_site_options
@json_option
def join(
    kb_path: str, address: str, epsilon: float, dry_run: bool, as_json: bool, **options: Any
) -> None:
    """Take part in a server's run, and store what it learns."""
    if dry_run:
        return echo_answer(_preview(kb_path, epsilon, options["share_policies"]), as_json)
    from ..federation.remote import join

    with open_kb(kb_path) as kb:
        run = join(kb, address, epsilon=epsilon, say=note, **options)
    return echo_answer(run or (None if as_json else "Nothing was shared with this site."), as_json)
