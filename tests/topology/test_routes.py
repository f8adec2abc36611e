import math
import random
import re

import networkx as nx
import pytest

from crewlog import KnowledgeBase
from crewlog.errors import InputError


def places(kb, goal):
    return [answer["P"] for answer in kb.query(goal)]


def test_access_and_speed_decide_the_route(site):
    routes = {a["R"]: (a["Path"], a["S"]) for a in site.query("route(R, yard, loft, Path, S)")}
    assert routes == {"ugv": (["yard", "hall", "loft"], 15), "uav": (["yard", "loft"], 15)}
    assert site.query("route(cart, yard, yard, Path, Cost)") == [{"Path": ["yard"], "Cost": 0}]


def test_either_end_may_be_unbound_and_the_nearest_comes_first(site):
    assert places(site, "can_reach(ugv, yard, P)") == ["yard", "pit", "hall", "loft"]
    assert places(site, "can_reach(ugv, pit, P)") == ["pit"]
    paths = places(site, "route(cart, _, pit, P, _)")
    assert paths == [["pit"], ["yard", "pit"], ["hall", "yard", "pit"]]


def test_places_and_edges(site):
    assert places(site, "place(P)") == ["yard", "hall", "loft", "attic", "pit"]
    assert site.query("edge(P, pit, Cost)") == [{"P": "yard", "Cost": 1}]
    assert site.query("edge('Yard', hall, _), place('HALL')") == [{}]
    assert site.query("edge(nowhere, _, _) ; route(ugv, yard, nowhere, _, _)") == []


def test_an_edge_is_blocked_and_reopened(site):
    site.tell("blocked(hall, 'Loft')")
    assert places(site, "route(ugv, yard, loft, P, _)") == [["yard", "loft"]]
    assert places(site, "route(ugv, loft, yard, P, _)") == [["loft", "hall", "yard"]]
    site.forget("blocked(hall, loft)")
    assert places(site, "route(ugv, yard, loft, P, _)") == [["yard", "hall", "loft"]]


def test_a_block_where_there_is_no_edge_is_pointed_out(site):
    assert site.tell("blocked(yard, pit)").notes == []
    [note] = site.tell("blocked(pit, yard)").notes
    assert note == "no edge runs from pit to yard, so nothing is blocked"


def test_a_capability_may_be_a_rule_that_asks_the_oracle(site, write):
    site.learn(write("more.pl", "capability(R, stairs) :- succ_process(R, climbing)."))
    assert not site.query("can_reach(cart, yard, loft)")
    site.tell("Robot cart completed climbing")
    assert site.query("can_reach(cart, yard, loft), success(cart, climbing, _)")


def test_a_speed_must_be_positive(site):
    site.tell("speed(cart, 0)")
    with pytest.raises(InputError, match="speed of cart must be a number above 0"):
        site.query("route(cart, yard, hall, _, _)")


@pytest.mark.parametrize("seed", range(4))
def test_routes_agree_with_networkx(kb, write, seed):
    rng = random.Random(seed)
    edges = [
        (f"p{rng.randrange(15)}", f"p{rng.randrange(15)}", rng.randrange(9), rng.choice("  ab"))
        for _ in range(60)
    ]
    rows = "".join(f"{a},{b},{cost},{access}\n" for a, b, cost, access in edges)
    kb.learn(write("map.csv", f"from,to,cost,access\n{rows}"))
    blocked = edges[0][:2]
    for fact in ("capability(r, a)", "speed(r, 4)", "blocked({}, {})".format(*blocked)):
        kb.tell(fact)
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(end for edge in edges for end in edge[:2])
    graph.add_weighted_edges_from(e[:3] for e in edges if e[3] != "b" and e[:2] != blocked)

    routes = kb.query("route(r, A, B, Path, Cost)")
    expected = dict(nx.all_pairs_dijkstra_path_length(graph))
    assert len(routes) == sum(map(len, expected.values()))
    for start, end, path, cost in (route.values() for route in routes):
        assert (path[0], path[-1]) == (start, end)
        assert math.isclose(4 * cost, expected[start][end])
        assert nx.path_weight(graph, path, "weight") == expected[start][end]


def test_a_map_is_kept_replaced_and_forgotten(tmp_path, write):
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.learn(write("west.csv", "from,to\nA,b"), write("east.csv", "from,to\nB,c"))
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        assert list(kb.graph().edges()) == [("A", "b"), ("b", "c")]
        kb.learn(write("east.csv", "from,to\nb,d"))
        assert places(kb, "edge(b, P, _)") == ["d"]
        kb.forget(str(tmp_path / "west.csv"))
        assert places(kb, "place(P)") == ["b", "d"]


def test_the_graph_survives_graphml(site, tmp_path):
    nx.write_graphml(site.graph(), tmp_path / "copy.graphml")
    with KnowledgeBase() as copy:
        copy.learn(tmp_path / "copy.graphml")
        assert nx.utils.graphs_equal(copy.graph(), site.graph())


def test_a_bound_cost_may_be_a_whole_number(site):
    assert site.query("edge(yard, hall, 10), edge(yard, hall, 10.0)") == [{}]
    assert site.query("route(ugv, yard, loft, _, 15)") == [{}]
    assert site.query("edge(yard, hall, 11) ; route(ugv, yard, loft, _, 30)") == []


def test_a_robot_may_be_known_only_to_a_capability_rule(site, write):
    rules = """tracked(newbie).
        capability(R, stairs) :- tracked(R).
        capability(R, window) :- sub_atom(R, 0, _, _, drone).
    """
    site.learn(write("more.pl", rules))
    assert sorted(places(site, "can_reach(P, yard, loft)")) == ["newbie", "uav", "ugv"]
    assert site.query("can_reach(newbie, hall, loft), can_reach(drone7, yard, attic)") == [{}]
    assert site.query("can_reach(nobody, yard, hall)") == []


def test_the_proof_of_a_route_cites_what_was_told_of_the_robot_and_the_map(site, write):
    rules = "tracked(uav).\ncapability(R, stairs) :- tracked(R).\nblocked(yard, loft)."
    site.learn(write("more.pl", rules))
    [proof] = site.why("route(uav, yard, loft, [yard, hall, loft], _)")
    for cited in (
        r"capability\(uav, window\)  % fact, .*rules.pl:1",
        r"capability\(uav, stairs\)  % rule, .*more.pl:2\n +tracked\(uav\)  % fact, .*more.pl:1",
        r"speed\(uav, 2\)  % fact, .*rules.pl:1",
        r"blocked\(yard, loft\)  % fact, .*more.pl:3",
    ):
        assert re.search(cited, str(proof))
