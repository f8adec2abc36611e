import json
import math

import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import InputError

DECLARATION = ":- relation(carried(carrier, payload)).\n"


@pytest.fixture
def kb(write, tmp_path):
    facts = "carried(a, box).\n" * 3 + "carried(b, box).\ncarried(c, bag).\ncarried(d, bag).\n"
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.learn(write("train.pl", DECLARATION + facts))
        yield kb


def test_the_measures_agree_with_a_count_by_hand(kb, write):
    test = write("test.pl", "carried(b, box).\ncarried(c, box).\n")
    found = kb.evaluate(test, arguments=[1]).relations["carried"]
    assert (found.reports, found.unseen) == (2, 1)
    # By popularity a leads, and b, c and d tie. With a and b known, c ties with d alone.
    everything, unseen = found.methods["popularity"]
    assert everything == pytest.approx((1 / 3, 0, 2 / 3, 1, -math.log(1.25 / 7)))
    assert unseen == pytest.approx((1 / 1.5, 0.5, 1, 1, math.log(2)))
    assert found.methods["back-off counts"].all.mrr == pytest.approx((1 / 2 + 1 / 3.5) / 2)


def test_known_atoms_are_no_rivals_and_strangers_are_ranked_too(kb, write):
    test = write("test.pl", "carried(stranger, box).\n")
    before = kb.info()

    def mrr(**options):
        found = kb.evaluate(test, arguments=[1], **options).relations["carried"]
        return found.methods["popularity"].unseen.mrr

    assert mrr() == pytest.approx(1 / 3)
    assert mrr(known=[write("valid.pl", "carried(c, box).\n")]) == pytest.approx(1 / 2)
    assert kb.info() == before


def test_the_latest_reports_are_held_out():
    rows = [{"robot": f"r{n // 80}", "process": f"p{n % 3}", "time": n} for n in range(100)]
    with KnowledgeBase() as kb:
        kb.learn(rows)
        found = kb.evaluate(relations=["process"])
    assert "the latest fifth" in found.tested_on
    assert found.relations["process"][1:3] == (20, 20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relations": ["carry"]}, "carry is not one of the relations"),
        ({"relations": ["carried"], "arguments": [3]}, "counted from 1"),
        ({"relations": ["process"]}, "too few reports of process"),
        ({"relations": ["carried/3"]}, "carried/3 is not one of the relations .*carried/2"),
        ({"test_file": "nowhere.pl"}, "nowhere.pl"),
    ],
)
def test_what_cannot_be_judged_is_said(kb, options, message):
    with pytest.raises(InputError, match=message):
        kb.evaluate(**options)


def test_the_command_prints_a_table_or_json(kb, write):
    command = ["evaluate", str(kb.path), str(write("test.pl", "carried(a, box).\n"))]
    assert "all    back-off counts  1.000" in CliRunner().invoke(main, command).stdout
    found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert found["relations"]["carried"]["methods"]["crewlog"]["all"]["mrr"] == 1


def test_a_real_log_is_ranked_better_than_by_back_off_counts(data):
    with KnowledgeBase() as kb:
        kb.learn(data / "logs" / "receipt.csv")
        found = kb.evaluate(relations=["handover"], arguments=[3]).relations["handover"].methods
    assert found["crewlog"].all.mrr > found["back-off counts"].all.mrr > 0.8
    assert found["crewlog"].unseen.mrr > 1.1 * found["back-off counts"].unseen.mrr


def test_a_relation_may_be_named_with_its_arity(kb):
    assert kb.evaluate(relations=["carried/2"]) == kb.evaluate(relations=["carried"])
