"""The page in real Chromium: at desktop and phone width, by keyboard, and under axe-core."""

from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from crewlog import KnowledgeBase
from crewlog.examples.perimeter.arena import expert, simulate
from crewlog.examples.perimeter.story import write_trajectories
from crewlog.kb.review.report import behaviour

SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
    .filter((element) => element.textContent.trim() && element.checkVisibility())
    .map((element) => parseFloat(getComputedStyle(element).fontSize)))"""
MISPLACED = """(labels) => labels.filter((label) => {
    const box = label.getBoundingClientRect(), map = label.parentNode.getBoundingClientRect();
    const gaps = labels.map(({ style }) => {
        const x = map.left + map.width * parseFloat(style.left) / 100;
        const y = map.top + map.height * parseFloat(style.top) / 100;
        return Math.hypot(Math.max(box.left - x, x - box.right, 0),
                          Math.max(box.top - y, y - box.bottom, 0));
    });
    return gaps[labels.indexOf(label)] > Math.min(...gaps);
}).length"""
BOXES = "(all) => all.map((element) => element.getBoundingClientRect().toJSON())"


@pytest.fixture
def visit(browser, tmp_path):
    """Opens some HTML. The test fails if the page raises an error or asks for anything else."""
    troubles, pages = [], []

    def visit(html, width=1280, scheme="light"):
        (file := tmp_path / "page.html").write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda ask: ask.url.startswith(file.as_uri()) or troubles.append(ask))
        page.goto(file.as_uri())
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def report(warehouse):
    return warehouse[2].report()


def violations(page):
    found = Axe().run(page).response["violations"]
    return [(rule["id"], rule["nodes"][0]["html"]) for rule in found]


def robots(page):
    return page.locator("#robot-table tbody [data-robot]:visible").all_inner_texts()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_it_opens_on_the_findings_and_is_accessible(visit, report, width, scheme):
    page = visit(report, width, scheme)
    assert page.locator(".findings > li").first.bounding_box()["y"] < 500
    assert page.locator("[data-chart] svg").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(SMALLEST_TEXT) >= 12
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])
    assert (red < 128) == (scheme == "dark")
    assert violations(page) == []
    for summary in page.locator(".findings > li").first.locator("summary").all():
        summary.click()
    page.locator("[data-robot]").first.click()
    assert violations(page) == []


def test_by_keyboard_alone_and_across_a_reload(visit, report, warehouse):
    page, worn = visit(report), warehouse[0].worn

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("[data-chart]")
    page.keyboard.press("ArrowLeft")
    last_day = warehouse[2].executions(since="2026-02-15")
    assert (
        page.locator("[data-chart] output")
        .first.inner_text()
        .startswith(f"15 Feb: {len(last_day)} done")
    )
    tab_to("#find-robot")
    page.keyboard.type("AMR0")
    assert len(robots(page)) == page.locator("#chances tbody tr:visible").count() == 9
    tab_to("#robot-table th:nth-child(4) button")
    page.keyboard.press("Enter")
    assert robots(page)[0] == worn
    page.keyboard.press("Enter")
    assert robots(page)[-1] == worn
    order = robots(page)

    tab_to("[data-robot]")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    page.reload()
    assert page.locator("dialog[open] h2").inner_text() == order[0]
    assert page.locator("dialog [data-chart] svg").count() == 2
    assert "jobs.csv:" in page.locator("dialog").inner_text()
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    assert robots(page) == order


def test_headings_stay_and_guesses_hide_on_a_real_log(visit, data):
    with KnowledgeBase() as kb:
        kb.learn(data / "logs/Production.csv", failed_if="Qty_Rejected")
        page = visit(kb.report(), 390)
    guesses = page.locator("#chances .guess b:visible")
    assert guesses.count() == 0
    page.uncheck("#hide-guesses")
    assert guesses.count() > 0
    frame = page.locator(".scroll:has(#chances)")
    frame.evaluate("(frame) => frame.scrollTo(500, 500)")
    corner, box = page.locator("#chances th").first.bounding_box(), frame.bounding_box()
    assert (corner["x"], corner["y"]) == pytest.approx((box["x"], box["y"]), abs=2)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_hotel_shows_a_level_at_a_time_with_every_name(visit, data, width):
    with KnowledgeBase() as kb:
        kb.learn(*sorted((data / "maps/rmf/hotel").iterdir()))
        kb.tell("at(tinyBot_1, tinybot_charger)")
        page = visit(kb.report(), width)
        named = {place for place in kb.graph() if "." not in place}
    seen = set()
    for level in ("L1", "L2", "L3"):
        page.get_by_label(level, exact=True).check()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        assert page.locator(".level:visible figcaption").inner_text().startswith(f"Level {level}")
        assert page.locator(".lift:visible").count() == 2
        labels = page.locator(".label:visible")
        seen |= set(labels.locator("span").all_text_contents())
        boxes = labels.evaluate_all(BOXES)
        assert (
            labels.evaluate_all(MISPLACED) <= page.locator(".level:visible .leaders line").count()
        )
        assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
        for a, b in combinations(boxes, 2):
            apart = abs(a["top"] - b["top"]) >= 12
            assert apart or a["right"] <= b["left"] + 3 or b["right"] <= a["left"] + 3
    assert len(named) == 17
    assert {"Lift1 to L2", "Lift2 to L1, L3"} < seen
    assert {label for label in seen if not label.startswith("Lift")} == named | {"tinyBot_1"}


def test_timelines_fit_a_phone_and_mark_each_doubt(visit, tmp_path, monkeypatch):
    positions = tmp_path / "positions.csv"
    write_trajectories(positions, simulate(expert, 1, 2, seed=0, record=True).episodes, 0.01, 0)
    with KnowledgeBase() as kb:
        segments = kb.observe(positions).segments
        kb.imitate(name="defend")
        html, doubts = kb.report(), kb.doubts("defend", limit=1000)
        monkeypatch.setattr(behaviour, "MOST_DOUBTS", 0)  # An unlisted one is marked too.
        assert kb.report().count(">▼</b>") == len(doubts)
    assert str(tmp_path) not in html
    line = int(doubts[0].where.split(":")[1].split(",")[0])
    episode, time, *_ = positions.read_text().splitlines()[line - 1].split(",")
    page = visit(html, 390)
    greatest = page.locator(".doubts li").first.inner_text()
    assert greatest.startswith(
        f"{float(time):.1f} s into positions.csv, episode {episode}. The expert"
    )
    assert f"positions.csv:{line}," in greatest
    stretches = page.locator(".timeline span").evaluate_all(BOXES)
    assert max(box["right"] for box in stretches) < 390
    scales = [
        box["width"] / (of.end - of.start) for box, of in zip(stretches, segments, strict=True)
    ]
    assert scales == pytest.approx([scales[0]] * len(scales), rel=0.05)
    assert page.locator(".axis span").first.inner_text() == "0 s"
    assert page.locator(".timeline b").count() == len(doubts) > 0
    assert violations(page) == []


def test_a_record_opens_at_its_top_and_back_closes_it(visit, report):
    page = visit(report, 360)
    record, address = page.locator("dialog"), page.url
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.locator("#robot-table [data-robot]").nth(3).click()
        expect(record).to_be_visible()
        assert record.evaluate("(record) => record.scrollTop") == 0
        record.evaluate("(record) => record.scrollTo(0, 300)")
        close()
        expect(record).to_be_hidden()
        expect(page).to_have_url(address)


def test_focus_brings_each_heading_into_sight_on_a_phone(visit, report):
    page = visit(report, 360)
    buttons = page.locator("#robot-table thead button").all()
    buttons[0].focus()
    for key, later in (("Tab", buttons[1:]), ("Shift+Tab", buttons[-2:0:-1])):
        for button in later:
            page.keyboard.press(key)
            box, first = button.bounding_box(), page.locator("#robot-table th").first.bounding_box()
            assert first["x"] + first["width"] - 1 <= box["x"] < box["x"] + box["width"] <= 360


def test_sorting_puts_blanks_last_and_a_sure_rise_first(visit, kb):
    weeks = {
        "sure": ["..." * 30, "x.." * 30],
        "few": ["..", "x."],
        "fell": ["xx.." * 9, "x..." * 9],
    }
    weeks["gone"] = ["x.", ""]
    kb.learn(
        [
            {
                "robot": robot,
                "process": "lift",
                "start": 1.8e9 + week * 7e5 + 60 * at,
                "ok": mark == ".",
            }
            for robot, outcomes in weeks.items()
            for week, marks in enumerate(outcomes)
            for at, mark in enumerate(marks)
        ],
        columns={"outcome": "ok"},
    )
    page = visit(kb.report())
    for order in (["sure", "few", "fell", "gone"], ["fell", "few", "sure", "gone"]):
        page.get_by_role("button", name="Failure trend").click()
        assert robots(page) == order


def test_the_map_shows_one_robots_ways_and_its_route(visit, kb, tmp_path):
    ways = ["a,b,10,", "b,c,10,", "a,c,5,ramp", "c,d,7,", "a,d,1,"]
    ways += [f"{of[2]},{of[0]}{of[3:]}" for of in ways]
    (tmp_path / "map.csv").write_text("\n".join(["from,to,cost,access", *ways]))
    kb.learn(tmp_path / "map.csv")
    team = [f"a_robot_with_a_long_name_{number}" for number in range(5)]
    kb.tell("".join(f"at({robot}, a). " for robot in team) + "blocked(a, d). blocked(d, a).")
    kb.tell(f"capability({team[0]}, ramp). speed({team[0]}, 2).")
    page = visit(kb.report())
    assert page.locator(".label .robots").inner_text().split(", ") == team
    assert (page.locator("g.blocked").count(), page.locator("g.route:visible").count()) == (1, 0)

    page.fill("#route-from", "a")
    page.fill("#route-to", "D")
    for robot, closed in zip(team, (1, 2), strict=False):
        page.select_option("#traveller", robot)
        (route,) = kb.query("route(R, a, d, Path, Seconds)", R=robot)
        said = f"{robot} takes {route['Seconds']:g} s: {' → '.join(route['Path'])}."
        assert page.locator("#route").inner_text() == said
        assert page.locator("g.taken").count() == len(route["Path"]) - 1
        assert page.locator("g.closed").count() == closed

    middle = "(box) => (box.scrollLeft + box.clientWidth / 2) / box.scrollWidth"
    page.fill("#zoom", "4")
    assert page.locator(".level .scroll").evaluate(middle) == pytest.approx(0.5, abs=0.02)
