"""`who` gives the reasons that the review finds."""


def context_reasons(kb, process, **given):
    kb.learn()
    ranking = kb.who(process, given=given, why=True)
    return [line for one in ranking for line in one.why if line.startswith("the context lowers")]


def test_why_counts_the_keys_of_a_finding_together(kb):
    kb.learn(
        {
            "robot": f"r{n % 2}",
            "process": "driving",
            "place": (place := ["ramp", "hall", "dock"][n % 3]),
            "load": (load := n % 5 * 10),
            "outcome": n % 7 == 0 if place == "ramp" and load >= 30 else n % 23 > 0,
        }
        for n in range(1500)
    )
    [finding] = kb.review().findings
    assert finding.context.keys() == {"place", "load"}
    reasons = context_reasons(kb, "driving", place="ramp", load=40)
    assert [line.split(": ")[1] for line in reasons] == [
        "with place ramp and load 40, 7 of 50 succeeded"
    ] * 2


def test_why_takes_no_light_load_for_a_heavy_one(kb):
    kb.learn(
        {
            "robot": f"r{n % 3}",
            "process": "towing" if n % 2 else "carrying",
            "load": (load := n % 199 if n % 2 else n % 31),
            "outcome": n % 7 < 3 if load > 150 else n % 23 > 0,
        }
        for n in range(3000)
    )
    reasons = context_reasons(kb, "carrying", load=180)
    assert reasons
    assert all(line.endswith("succeeded at any work") for line in reasons)
