"""`crewlog mcp`, through the SDK's own client."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

from crewlog import KnowledgeBase
from crewlog.plain import plain
from crewlog.service.operations import OPERATIONS


def talk(path, options, *calls):
    """The tools that the server offers, and its result for each call."""
    command = ["-m", "crewlog", "mcp", str(path), *options]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))

    async def conversation():
        async with Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(conversation())


def test_tools_change_nothing_unless_told_to(tmp_path):
    path, job = tmp_path / "team.db", {"robot": "ugv1", "process": "towing", "outcome": True}
    tools, [recorded] = talk(path, ["--write"], ("record", job))
    assert tools.keys() == OPERATIONS.keys()
    assert not recorded.is_error
    before = path.read_bytes()

    tools, (who, *refused) = talk(
        path,
        [],
        ("who", {"process": "towing"}),
        ("record", job),
        ("who", {"process": "towng"}),
        ("who", {}),
        ("refit", {}),
    )
    assert path.read_bytes() == before
    assert all(tool.annotations.read_only_hint for tool in tools.values())
    assert tools["who"].input_schema["properties"]["process"]["description"]
    with KnowledgeBase(path) as kb:
        assert json.loads(who.content[0].text) == plain(kb.who("towing"))
    causes = ("--write", "did you mean 'towing'", "process: Field required", "no tool")
    for result, cause in zip(refused, causes, strict=True):
        assert result.is_error
        assert cause in result.content[0].text
