"""The served page in real Chromium, while the service follows a log that grows and then stops."""

import csv
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from itertools import chain

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from crewlog import KnowledgeBase

expect.set_options(timeout=90_000)


@contextmanager
def serving(folder, port=0):
    """Gives the report's link. With no token set, each run has a new key."""
    options = ["--port", str(port), "--follow", "log.csv", "--stale", "4"]
    command = [sys.executable, "-m", "crewlog", "serve", "team.db", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CREWLOG")}
    with subprocess.Popen(
        command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True
    ) as served:
        try:
            links = (re.findall(r"Report: (\S+)", line) for line in served.stderr)
            yield next(chain.from_iterable(links))
        finally:
            served.terminate()


@pytest.fixture
def log(fleet, tmp_path):
    """Appends rows to the log of a KB, in which r1 mostly fails at the place c."""

    def weak(row, day):
        row["risk"] += 0.8 * (row["robot"] == "r1" and row["place"] == "c")

    def append(rows):
        with (tmp_path / "log.csv").open("a", newline="") as stream:
            csv.DictWriter(stream, list(past[0])).writerows(rows)

    past = fleet(weak, robots=3, per_day=25)
    append([{key: key for key in past[0]}, *past])
    with KnowledgeBase(tmp_path / "team.db", timezone="UTC") as kb:
        kb.learn(tmp_path / "log.csv")
        kb.tell("offline(r2). battery(r0, 54).")
    return lambda count: append(
        past[-1] | {"start": past[-1]["start"] + 60 * (1 + number)} for number in range(count)
    )


def test_a_team_lead_works_from_the_live_page(browser, log, tmp_path):
    page, errors = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("pageerror", errors.append)
    with serving(tmp_path) as link:
        page.goto(link)
        asks_who_and_why(page)
        follows_the_feed_and_keeps_its_place(page, log)
        expect(page.locator("#warnings")).to_contain_text("log.csv has been silent for")
        assert Axe().run(page).response["violations"] == []
        keeps_the_period_in_its_address(page)
        replays(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#warnings")).to_contain_text("The service does not answer")
    with serving(tmp_path, re.search(r":(\d+)/", link)[1]):
        expect(page.locator("#warnings")).to_contain_text("Open the Report link")
        page.reload()
        expect(page.locator("#problem")).to_contain_text("Open the Report link")
    assert errors == []


def asks_who_and_why(page):
    expect(page.locator("#robot-table [data-key=r2] .state")).to_have_text("offline")
    expect(page.locator("#robot-table [data-key=r0] .state")).to_have_text("battery 54%")
    page.fill("[data-given=place]", "nowhere")
    page.click("#ask-who")
    expect(page.locator("#who-answer .problem")).to_contain_text("no place is called 'nowhere'")
    page.fill("[data-given=place]", "c")
    page.click("#ask-who")
    expect(page.locator("#who-answer strong")).to_have_text(["r0", "r1"])
    expect(page.locator("#who-answer li details").last).to_contain_text("place")
    page.get_by_text("Why not r2?").click()
    expect(page.locator("#who-answer > details")).to_contain_text("offline")


def follows_the_feed_and_keeps_its_place(page, log):
    executions, robots = page.locator(".tiles dd").first, page.locator("#robot-table [data-robot]")
    page.locator("#findings summary", has_text="Rule").click()
    page.locator("#robot-table thead button").first.click()
    page.fill("#find-robot", "r")
    top, before = page.locator("#robots").bounding_box()["y"], executions.inner_text()
    log(40)
    expect(page.locator("#latest")).to_have_text("Sun 1 Feb 2026 23:42")
    assert executions.inner_text() != before
    assert page.locator("#robots").bounding_box()["y"] == pytest.approx(top, abs=1)
    expect(page.locator("#find-robot")).to_be_focused()
    expect(page.locator("[data-given=place]")).to_have_value("c")
    expect(page.locator("#who-answer li details")).to_have_count(2)
    expect(page.locator("#findings pre:visible")).to_contain_text("cannot(r1, _, Context)")
    assert robots.all_inner_texts() == ["r0", "r1", "r2"]


def keeps_the_period_in_its_address(page):
    dates = page.locator("#dates")
    page.get_by_role("button", name="Day", exact=True).click()
    expect(dates).to_contain_text("Sat 31 Jan 2026 23:4")
    assert page.url.endswith("&since=24h")
    page.click("#go-earlier")
    expect(dates).to_contain_text("Fri 30 Jan 2026 23:4")
    page.reload()
    expect(dates).to_contain_text("Fri 30 Jan 2026 23:4")
    page.go_back()
    expect(dates).to_contain_text("to Sun 1 Feb 2026 23:4")


def replays(page):
    with page.expect_response("**/replay", timeout=90_000) as answered:
        page.get_by_role("button", name="Replay").click()
    expect(page.locator("#replay-answer")).to_contain_text("Failures")
    expect(page.locator("#replay-answer tbody th", has_text="Work")).to_have_count(1)

    def untimed(route):
        route.fulfill(json=answered.value.json() | {"has_durations": False})

    page.route("**/replay", untimed)
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("#replay-answer tbody th", has_text="Work")).to_have_count(0)
    expect(page.locator("#replay-answer")).to_contain_text("Failures")
    page.get_by_role("button", name="Hour").click()
    expect(page.locator("#replay-answer")).to_be_empty()
