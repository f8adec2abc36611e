import random
import re
from html.parser import HTMLParser

import pytest

from crewlog.examples.rescue.story import play
from crewlog.kb.review.report import robots

HOSTILE = '</script><img src="x">'


class Page(HTMLParser):
    """The tags of some HTML, and the words that a reader sees."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.text += " "

    def handle_data(self, data):
        self.text += data * (self.cdata_elem is None)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def part(html, name):
    return Page(re.search(rf'<(table|section) id="{name}".*?</\1>', html, re.DOTALL)[0])


def tried(*attempts):
    return [dict(zip(("robot", "process", "outcome"), row, strict=True)) for row in attempts]


def test_the_demo_page_has_routes_and_chances_and_needs_nothing_else(kb, tmp_path):
    play(tmp_path / "demo.db", lambda line: None)
    with type(kb)("demo.db") as demo:
        html, plan = demo.report(), demo.explore()
        (climbing,) = (role for role in demo.roles("ugv1") if role.process == "climbing")
    page = Page(html)
    assert not [of for _, of in page.tags if "src" in of or of.get("href", "#")[0] != "#"]
    assert not re.search(r"url\(|@import|\beval\(", html)
    legs = [of for of in page.all("g") if of["class"].startswith("route")]
    assert len(legs) == sum(len(route) - 1 for route in plan.routes.values())
    ever = f"{climbing.attempts} {climbing.failures} {climbing.chance:.0%}"
    assert re.search(rf"climbing \d+ \d+ \d+% {ever}", page.text)
    assert not re.search(r"(?i)\batoms?\b|algorithm 1", page.text)


def test_names_stay_text(kb, write):
    attempts = [(HOSTILE, "<b>", "failed")] * 9 + [("r2", "<b>", "ok")] * 30
    kb.learn([row | {"cause": "<img>"} for row in tried(*attempts)])
    kb.learn(write("<i>.csv", "from,to,cost", "<img>,hall,1"))
    page = Page(kb.report())
    assert [of.get("id") for of in page.all("script")] == ["roads", None]
    assert not page.all("img")
    assert f"{HOSTILE} mostly fails" in page.text


def test_no_local_path_is_shown(kb, write, tmp_path):
    for name in ("mon/log.csv", "tue/log.csv"):
        kb.learn(tmp_path / write(name, "robot,process,outcome", f"r1,{name[:3]},failed"))
    html = kb.report()
    assert tmp_path.name not in html
    assert "mon/log.csv:2" in html
    assert "tue/log.csv:2" in html


def test_the_best_choice_may_be_busy_but_not_retired_or_forbidden(kb):
    perfect = [(robot, "lift", "ok") for robot in ("old", "barred")] * 40
    kb.learn(tried(*perfect, *[("r2", "lift", "ok")] * 9, *[("r3", "lift", "failed")] * 5))
    kb.tell("retired(old). busy(r2). busy(barred). cannot(barred, lift).")
    html = kb.report()
    assert part(html, "process-table").text.endswith("chance, from 9 attempts")
    chances = part(html, "chances").text
    assert "old" not in chances
    assert "barred forbidden" in chances
    assert re.search(r"r2 \d+% \d+\u2013\d+", chances)


def test_what_is_cut_is_counted_and_is_never_the_trouble(kb, monkeypatch):
    monkeypatch.setattr(robots, "MOST_ROBOTS", 5)
    monkeypatch.setattr(robots, "MOST_PROCESSES", 2)
    fine = [(f"r{n}", process, "ok") for n in range(12) for process in ("a", "b", "c")] * 5
    kb.learn(tried(*fine, ("rare", "seldom", "failed")))
    html = kb.report()
    assert part(html, "chances").text.split()[:4] == ["Robot", "seldom", "a", "rare"]
    said = Page(html).text
    assert "the 8 robots with the least trouble, which had 120 executions and 0 failures" in said
    assert "the 2 processes with the least trouble" in said


def test_the_largest_page_is_under_3_mb(kb):
    pairs = [(f"warehouse_robot_{r}", f"handling step {p}") for r in range(125) for p in range(55)]
    rng = random.Random(0)
    rows = tried(*((*pair, "failed" if rng.random() < 0.15 else "ok") for pair in pairs))
    kb.learn([row | {"start": 1.8e9 + n * 7919 % 3e6, "seconds": 9} for n, row in enumerate(rows)])
    assert len(kb.report().encode()) < 3_000_000


@pytest.mark.parametrize(
    ("told", "said"), [([], "no executions"), (["Robot r1 docked"], "No outcomes were reported")]
)
def test_a_kb_with_little_in_it_still_has_a_page(kb, told, said):
    for text in told:
        kb.tell(text)
    assert said in Page(kb.report()).text


def test_every_unreachable_goal_is_listed(kb, write):
    rooms = [f"hall,room{n},1," for n in range(30)]
    kb.learn(write("map.csv", "from,to,cost,access", "yard,hall,1,key", *rooms))
    kb.tell("at(r1, yard)")
    text = Page(kb.report()).text
    assert "31 goals cannot be reached" in text
    assert "room28, room29: r1 needs key to go from yard to hall" in text


def test_time_at_work_counts_overlapping_executions_once(kb):
    spans = [("r1", 0, 60), ("r1", 30, 50), ("r2", 50, 100), ("r2", 1000, 1100)]
    kb.learn([{"robot": r, "process": "lift", "start": a, "end": b} for r, a, b in spans])
    assert re.findall(r"r\d|\d+%", part(kb.report(), "robot-table").text) == [
        *("r1", "30%"),
        *("r2", "75%"),
    ]


def test_a_doubt_about_a_table_cites_its_line(kb, write, tmp_path):
    rows = [f"{-n},{n / 20},{'go' if n + 3 * (n % 3) > 30 else 'stop'}" for n in range(60)]
    kb.imitate(tmp_path / write("drive.csv", "time,gap,label", *rows), name="drive")
    doubt = kb.doubts("drive")[0]
    line = round(doubt.state["gap"] * 20) + 2
    assert f"drive.csv:{line}, where expert chose" in doubt.where
    expert = rows[line - 2].rpartition(",")[2]
    greatest = rf"drive.csv\. The expert chose {expert}\. The policy [^:]* drive.csv:{line}, driven"
    assert re.search(greatest, Page(kb.report()).text)


def test_findings_causes_and_robots_show_their_executions(kb):
    rows = (
        [("r1", "lift", "failed")] * 9 + [("r2", "lift", "ok")] * 30 + [("r2", "lift", "canceled")]
    )
    errors = ["jam"] * 9 + [None] * 31
    kb.learn([row | {"error": of, "load": 7} for row, of in zip(tried(*rows), errors, strict=True)])
    html = kb.report()
    for name in ("findings", "causes", "robots"):
        assert "r1, lift, failed error jam, load 7, from rows:9" in part(html, name).text
    assert "cannot(r1, _, _). Copy the rule" in part(html, "findings").text
    assert "the 1 execution whose outcome is unknown: 9 of the other 39 failed" in Page(html).text
    assert "lift 31 0 of 30 0% 31 0" in part(html, "robots").text


def test_the_best_choice_is_at_work_and_has_done_it_or_is_marked(kb):
    old = tried(*[("old", process, "ok") for process in ("lift", "weld")] * 40)
    new = tried(*[("new", "lift", outcome) for outcome in ("ok", "ok", "failed")] * 9)
    kb.learn([row | {"start": 1.8e9 + n + 9e6 * (n >= 80)} for n, row in enumerate(old + new)])
    table = part(kb.report(), "process-table").text
    assert re.search(r"lift .* new \d+% chance, from 27 attempts weld", table)
    assert re.search(r"old >?\d+% chance, from 40 attempts; idle since Fri 15 Jan 2027", table)


def test_a_gap_in_the_log_is_shown_as_one(kb):
    starts = [1.8e9 + 3600 * hour for hour in (*range(48), 24 * 30)]
    kb.learn([{"robot": "r1", "process": "lift", "start": start} for start in starts])
    html = kb.report(since="7d")
    assert "The log has a gap from Sun 17 Jan 2027 07:00 to Sun 14 Feb 2027 08:00" in html
    assert re.search(r'class="gap" d="([^"]*)"', html)[1].count("M") == 27


def test_long_names_that_differ_in_the_middle_stay_apart(kb):
    names = [f"{'a' * size}_{middle}_{'z' * size}" for size in (40, 400) for middle in "bc"]
    kb.learn(tried(*((name, "lift", "ok") for name in names)))
    shown = set(re.findall(r"a{40}\S+", part(kb.report(), "robot-table").text))
    assert len(shown) == 4
    assert set(names[:2]) < shown
