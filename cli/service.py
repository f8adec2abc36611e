"""`crewlog serve` and `crewlog mcp`."""

from __future__ import annotations

from typing import Any

import click

from ..extras import require
from .common import kb_argument
from .learning import read_options, reading_options, timezone_option


@click.command()
@kb_argument
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    help="The port; 0 for any free one.",
)
@click.option(
    "--follow", metavar="FILE", multiple=True, help="A log to learn as it grows, or - for a pipe."
)
@click.option("--mqtt", metavar="URL", help="A broker to follow: mqtt://HOST, or mqtts:// for TLS.")
@click.option(
    "--topic",
    metavar="FILTER",
    multiple=True,
    help="The broker's topics to follow, in place of VDA 5050's.",
)
@click.option("--ros", is_flag=True, help="Record the action goals of the ROS 2 graph.")
@click.option(
    "--stale",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    default=90,
    show_default=True,
    help="A vehicle that is silent for this long is offline.",
)
@timezone_option
@click.option(
    "--request-log", metavar="FILE", help="Add a line of JSON for each request; - for stderr."
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address. Any but loopback needs TLS.",
)
@click.option(
    "--tls-cert", type=click.Path(exists=True, dir_okay=False), help="A certificate, for HTTPS."
)
@click.option(
    "--tls-key", type=click.Path(exists=True, dir_okay=False), help="The certificate's key."
)
@click.option("--behind-tls-proxy", is_flag=True, help="A proxy in front supplies TLS.")
@reading_options
def serve(kb_path: str, **given: Any) -> None:
    """Answer over HTTP, and keep up with a live fleet.

    Clients send the token in CREWLOG_TOKEN. If that is not set, one is made and shown. A second
    token in CREWLOG_READ_TOKEN can change nothing. The options from --robot on say how to read what
    is followed.
    """
    require("serve")
    import logging

    from ..service import server

    settings = server.ServeOptions(*map(given.pop, server.ServeOptions._fields))
    options = {
        key: value
        for key, value in read_options(given).items()
        if value or (value is False and key == "day_first")
    }
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together")
    if options and not (settings.follow or settings.mqtt):
        raise click.UsageError("the options for reading a log go with --follow or --mqtt")
    if settings.topic and not settings.mqtt:
        raise click.UsageError("--topic goes with --mqtt")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("crewlog").setLevel(logging.INFO)
    server.serve(kb_path, settings, options)


@click.command()
@kb_argument
@click.option("--write", is_flag=True, help="Offer the tools that change the KB too.")
def mcp(kb_path: str, write: bool) -> None:
    """Answer a language model's MCP client, on standard input and output."""
    require("mcp")
    from ..service.mcp_tools import serve_tools

    serve_tools(kb_path, write=write)
