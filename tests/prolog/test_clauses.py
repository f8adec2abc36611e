import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewlog import InputError, LimitError
from crewlog.prolog.clauses import read_program
from crewlog.prolog.terms import fact_text

seeded = settings(derandomize=True, deadline=None, max_examples=300)


def test_clauses_are_sorted_with_their_lines():
    program = read_program(
        "% A comment. With stops.\n"
        ":- relation(carried(robot, payload)).\n"
        "carried(r1, 'Crate 7').  weight(crate, -1.5). /* a.\nb. */\n"
        'label("it\'s", 0x10).\n'
        "dot(X) :-\n    X = 0'., X \\== '. ', X =.. [_].\n"
        ":- dynamic low/1.\n"
        "ready"
    )
    assert program.relations == {"carried": ("robot", "payload")}
    assert program.facts == [
        ("carried", ("r1", "Crate 7"), 3),
        ("weight", ("crate", -1.5), 3),
        ("label", ("it's", 16), 5),
        ("ready", (), 9),
    ]
    assert [line for _, line in program.rules] == [6, 8]
    assert program.rules[1][0] == ":- dynamic low/1."


def test_reading_runs_nothing(tmp_path):
    file = tmp_path / "made"
    assert len(read_program(f":- open('{file}', write, _).").rules) == 1
    assert not file.exists()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a.\nb :-\n  c d.", 3, "operator expected"),
        ("a.\np('open", 2, "quoted atom"),
        ("a.\n\n/* open", 3, "comment"),
        ("busy(a)\nbusy(b).", 1, "operator expected"),
        (":- relation(carried(Robot)).", 1, "declare a relation"),
        (":- relation(r(a)).\n:- relation(r(b)).", 2, "declared twice"),
    ],
)
def test_errors_have_file_and_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_program(text, "rules.pl")
    assert (raised.value.source, raised.value.line) == ("rules.pl", line)


@pytest.mark.parametrize("clause", ["p(" * 100_000, "p('" + "a" * 2**21 + "\\n')."], ids=range(2))
def test_limits(clause):
    with pytest.raises(LimitError, match=r"rules\.pl:2"):
        read_program(f"a.\n{clause}", "rules.pl")


CONSTANTS = st.text() | st.sampled_from(["dynamic", "a", "A", "1", "-"]) | st.integers()


@seeded
@given(st.lists(CONSTANTS | st.floats(allow_nan=False), max_size=3))
def test_a_written_fact_reads_back_by_the_quick_way_and_by_prolog(args):
    text = fact_text("p", args)
    spaced = text.replace("(", "( ", 1)
    assert read_program(text).facts == read_program(spaced).facts == [("p", tuple(args), 1)]


PIECES = [
    *"().,'\"`%\\ \n[]{}|_0aX-",
    "/*",
    "*/",
    "0'",
    ":-",
    "p(",
    "\\x",
    "{|",
    "\x00",
    "relation(",
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_at_one_of_its_lines(text):
    try:
        program = read_program(text, "fuzz.pl")
        lines = [clause[-1] for clause in program.facts + program.rules]
    except InputError as error:
        lines = [error.line]
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)
