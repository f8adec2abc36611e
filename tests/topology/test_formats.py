import json
import math
from itertools import pairwise, product

import networkx as nx
import pytest
import yaml

from crewlog import KnowledgeBase
from crewlog.errors import InputError, LimitError
from crewlog.planning.maps.access import admits, all_of, checked
from crewlog.readers.maps.formats import read_map


def edges_of(path):
    layout = read_map(path).layout
    return sorted(
        (layout.places[source], layout.places[target], length, layout.accesses[access])
        for source, target, length, _, _, access in layout.edges.tolist()
    )


@pytest.mark.parametrize(
    "text",
    [
        "from,to,cost,access\na,b,1.5,\nb,c,2,stairs\n",
        "Site map\n\nSource;Target;Weight;Access\r\na;b;1,5;none\r\n;;;\r\nB;c;2;stairs\r\n",
        "\ufeffaccess\tto\tfrom\tdistance\n\tb\ta\t1.5\nstairs\tc\tb\t2",
    ],
)
def test_an_edge_list_as_people_save_it(write, text):
    assert edges_of(write("map.csv", text)) == [("a", "b", 1.5, ""), ("b", "c", 2, "stairs")]


@pytest.mark.parametrize("rows", ["two_way\na,b,yes\nb,c,", "oneway\na,b,False\nb,c,True"])
def test_an_edge_list_may_say_which_edges_run_both_ways(write, rows):
    edges = edges_of(write("map.csv", f"from,to,{rows}"))
    assert edges == [("a", "b", 1, ""), ("b", "a", 1, ""), ("b", "c", 1, "")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.csv", "from,to,cost\na,b,1\nb,c,-1", r"m.csv:3: cost '-1' is not a number from 0"),
        ("m.csv", "from,to,cost\na,b,1\nb,c,", r"m.csv:3: cost '' is not a number"),
        ("m.csv", "from,to\na,b\n,c", r"m.csv:3: from '' is empty"),
        ("m.csv", "from,to,cost (m)\na,b,4", r"'cost \(m\)' is the cost"),
        ("m.csv", 'from,to,access\na,b,\nb,c,"x,y"', r"m.csv:3: access 'x,y' cannot be read"),
        ("m.csv", "from,to,two_way\na,b,maybe", r"m.csv:2: .* neither yes nor no"),
        ("m.csv", "edge_id,from,to,metres\n1,a,b,4", "'metres' is the cost"),
        ("m.csv", "from,to,access rule\na,b,stairs", "'access rule' is the access"),
        ("m.csv", "from,to\na,hall\nhall.,b", "'hall' and 'hall.' look like one name"),
        ("m.tmap2", "", "is empty"),
        ("m.csv", "from,to\n", "has no edges"),
        ("m.graphml", "<graphml>\n<graph>", r"m.graphml:2: is not XML"),
        ("m.geojson", '{"features":\n[', r"m.geojson:2: is not JSON"),
        ("m.geojson", '{"features": []}', "has no places"),
        ("m.geojson", '{"features": [{}]}', "'geometry' is missing"),
        ("m.geojson", "[" * 100_000, "nested too deeply"),
        ("m.tmap2", "nodes:\n- a: [\n", r"m.tmap2:3: is not YAML"),
        ("m.tmap2", "nodes: !!python/object/apply:os.getcwd []", "is not YAML"),
        ("m.tmap2", "- " * 100_000, "nested at most 100 deep"),
        ("m.tmap2", "nodes: 3", "is not laid out as a tmap2 map"),
        (
            "m.yaml",
            "levels: {L: {vertices: [[0, 0, {}]], lanes: [[0, 0, {speed_limit: .nan}]]}}",
            "speed limit",
        ),
        ("m.yaml", "image: floor.pgm", "is none of the kinds of map"),
        ("m.yaml", "levels: {L1: {vertices: [[0, 0, {}]], lanes: [[0, -1, {}]]}}", "no vertex"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_map_is_refused_with_its_cause(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_map(write(name, text))


def test_graphml_has_directions_parallel_edges_and_defaults(tmp_path):
    graph = nx.MultiGraph(edge_default={"weight": 7})
    graph.add_edge("a", "b", weight=2, access="stairs")
    graph.add_edge("a", "b")
    nx.write_graphml(graph, tmp_path / "map.graphml")
    both = [("a", "b", 2, "stairs"), ("a", "b", 7, ""), ("b", "a", 2, "stairs"), ("b", "a", 7, "")]
    assert edges_of(tmp_path / "map.graphml") == both

    graph = nx.DiGraph([("n0", "n1")])
    nx.set_node_attributes(graph, {"n0": "dock", "n1": "shelf"}, "label")
    nx.write_graphml(graph, tmp_path / "drawn.xml")
    assert edges_of(tmp_path / "drawn.xml") == [("dock", "shelf", 1, "")]


def test_places_that_differ_only_in_case_are_not_silently_merged(tmp_path):
    nx.write_graphml(nx.DiGraph([("a", "A")]), tmp_path / "map.graphml")
    with pytest.raises(InputError, match="two places have one name: 'a' and 'A'"):
        read_map(tmp_path / "map.graphml")


def test_open_rmf_lanes_have_doors_speed_limits_and_lifts(kb, write):
    lanes = [[0, 1, {"door_name": "d", "speed_limit": 0.5}], [1, 2, {"speed_limit": 0}]]
    ground = [[0, 0, {"name": "dock"}], [3, 4, {"name": ""}], [3, 10, {"lift": "A"}]]
    upper = [[3, 10, {"lift": "A"}], [3, 12, {"name": "room"}]]
    levels = {
        "L1": {"vertices": ground, "lanes": lanes},
        "L2": {"vertices": upper, "lanes": [[0, 1, {}]]},
    }
    kb.learn(write("0.yaml", yaml.dump({"levels": levels})))
    kb.tell("speed(r1, 2)")
    [route] = kb.query("route(r1, dock, room, Path, Cost)")
    assert route["Cost"] == (5 / 0.5 + 8) + (6 / 2 + 4) + 1 + (2 / 2 + 4)
    assert route["Path"][1:3] == ["L1_3.000_4.000", "L1_3.000_10.000"]
    assert not kb.query("can_reach(r1, room, dock)")


def test_a_robot_that_an_open_rmf_file_spawns_has_routes(kb, write):
    vertices = [[0, 0, {"name": "dock", "spawn_robot_name": "tinyBot"}], [3, 4, {"name": "shop"}]]
    level = {"vertices": vertices, "lanes": [[0, 1, {}]]}
    kb.learn(write("0.yaml", yaml.dump({"levels": {"L1": level}})))
    assert kb.query("route(R, dock, shop, _, S)") == [{"R": "tinyBot", "S": 5}]
    kb.tell("at(tinybot, dock)")
    assert kb.query("can_reach(R, dock, shop)") == [{"R": "tinybot"}]


def test_nav2_ids_are_whole_numbers_however_they_are_written(write):
    point = {"properties": {"id": 4.0}, "geometry": {"type": "Point", "coordinates": [0, 0]}}
    loop = {"properties": {"startid": 4, "endid": 4.0}, "geometry": {"type": "LineString"}}
    assert edges_of(write("m.geojson", json.dumps({"features": [loop, point]}))) == [
        ("4", "4", 0, "")
    ]


@pytest.mark.parametrize(
    ("properties", "seconds"),
    [
        ({"cost": 9}, 2.5),
        ({"cost": 9, "overridable": False}, 4.5),
        ({"cost": 0.0, "overridable": False}, 2.5),
        ({"metadata": {"abs_speed_limit": 0.5}}, 10),
        ({"metadata": {"speed_limit": 25}}, 10),
        ({"metadata": {"speed_limit": 0.5, "abs_speed_limit": 0.5}}, 10),
        ({"metadata": {"abs_time_taken": 7}}, 7),
    ],
)
def test_nav2_costs_and_speed_limits(kb, write, properties, seconds):
    def point(id, *at):
        return {"properties": {"id": id}, "geometry": {"type": "Point", "coordinates": at}}

    edge = {"properties": {"startid": 1, "endid": 2, **properties}, "geometry": {"type": "Line"}}
    zone = {"properties": {"id": 7}, "geometry": {"type": "Polygon"}}
    features = [point(1, 0, 0), point(2, 3, 4), edge, zone]
    learned = kb.learn(write("m.geojson", json.dumps({"features": features})))
    assert "passed over 1 shape" in str(learned)
    kb.tell("speed(r1, 2)")
    assert kb.query("route(r1, 1, 2, _, S)") == [{"S": seconds}]


def test_an_open_rmf_dock_takes_its_time(write):
    level = {"vertices": [[0, 0, {}], [3, 4, {}]], "lanes": [[0, 1, {"dock_name": "bay"}]]}
    layout = read_map(write("0.yaml", yaml.dump({"levels": {"L1": level}}))).layout
    assert layout.edges["delay"].tolist() == [5]


@pytest.mark.parametrize(
    ("written", "access"),
    [
        ("yes", ""),
        ("permissive", ""),
        ("['customers', 'yes']", ""),
        ("private", "private"),
        ("['private', 'delivery']", "private | delivery"),
    ],
)
def test_openstreetmap_access(tmp_path, written, access):
    nx.write_graphml(nx.DiGraph([("a", "b", {"access": written})]), tmp_path / "m.graphml")
    assert edges_of(tmp_path / "m.graphml") == [("a", "b", 1, access)]


def test_lif_has_vehicle_types_curves_and_stations(kb, write):
    def node(name, x, y):
        return {"nodeId": name, "nodePosition": {"x": x, "y": y}}

    def edge(start, end, **by_type):
        ways = [{"vehicleTypeId": f"Acme/{kind}", **way} for kind, way in by_type.items()]
        return {"startNodeId": start, "endNodeId": end, "vehicleTypeEdgeProperties": ways}

    corners = [{"x": 4, "y": 0}, {"x": 6, "y": 0, "weight": 0.5**0.5}, {"x": 6, "y": 2}]
    arc = {"degree": 2, "knotVector": [0, 0, 0, 1, 1, 1], "controlPoints": corners}
    ground = {
        "nodes": [node("a", 0, 0), node("b", 4, 0)],
        "edges": [
            edge("a", "b", tug={"maxSpeed": 0.5}, fork={}),
            edge("b", "c", fork={"trajectory": arc}),
        ],
    }
    annex = {
        "nodes": [node("c", 6, 2)],
        "stations": [{"stationId": "rack", "interactionNodeIds": ["c"]}],
    }
    learned = kb.learn(write("site.json", json.dumps({"layouts": [ground, annex]})))
    assert "capability(ROBOT, 'Acme_fork')" in str(learned)
    kb.tell("capability(t, acme_tug). capability(f, acme_fork).")
    assert kb.query("route(t, a, b, _, S)") == [{"S": 8}]
    assert kb.query("route(R, a, rack, _, S)") == [
        {"R": "f", "S": pytest.approx(4 + math.pi, 1e-4)}
    ]


def lif(lanes, stations={}):  # noqa: B006
    """A LIF file from each vehicle type's nodes, which lie in a row, and their x."""
    nodes = [
        {"nodeId": name, "nodePosition": {"x": x, "y": 0}}
        for lane in lanes.values()
        for name, x in lane.items()
    ]
    edges = [
        {"startNodeId": a, "endNodeId": b, "vehicleTypeEdgeProperties": [{"vehicleTypeId": kind}]}
        for kind, lane in lanes.items()
        for pair in pairwise(lane)
        for a, b in (pair, pair[::-1])
    ]
    listed = [{"stationId": key, "interactionNodeIds": at} for key, at in stations.items()]
    return json.dumps({"layouts": [{"nodes": nodes, "edges": edges, "stations": listed}]})


def test_lif_files_meet_only_where_they_agree_on_a_nodes_position(kb, write):
    kb.learn(write("tugs.lif", lif({"tug": {"a": 0, "b": 10}})))
    learned = kb.learn(write("forks.lif", lif({"fork": {"b": 500, "c": 505}})))
    assert "forks/b" in str(learned)
    kb.learn(write("annex.lif", lif({"tug": {"b": 10.1, "d": 20.1}})))
    kb.tell("speed(t, 1).")
    assert kb.query("route(t, a, c, _, S)") == []
    assert kb.query("route(t, 'forks/b', c, _, S)") == [{"S": 5}]
    assert kb.query("route(t, a, d, _, S)") == [{"S": pytest.approx(20)}]


def test_a_lif_station_has_ids_of_its_own_and_a_side_for_each_type(kb, write):
    lanes = {"tug": {"a": 0, "left": 5}, "fork": {"b": 11, "right": 7}}
    kb.learn(write("site.lif", lif(lanes, {"press": ["left", "right"], "b": ["left"]})))
    kb.tell("capability(t, tug). capability(f, fork).")
    assert kb.query("route(t, a, press, _, S), route(f, b, press, _, T)") == [{"S": 5, "T": 4}]
    assert kb.query("route(t, a, right, _, S)") == []
    assert kb.query("route(t, a, station_b, _, S)") == [{"S": 5}]


@pytest.mark.parametrize(("cost", "access"), [("Distance", "requires"), ("travel_time", "Access")])
def test_graphml_attributes_have_the_names_of_an_edge_list(tmp_path, cost, access):
    nx.write_graphml(nx.DiGraph([("a", "b", {cost: 4, access: "key"})]), tmp_path / "m.graphml")
    assert edges_of(tmp_path / "m.graphml") == [("a", "b", 4, "key")]


def test_access_agrees_with_its_truth_table():
    for a, b, c in product((False, True), repeat=3):
        held = {name for name, has in (("a", a), ("roof_hole", b), ("c-1", c)) if has}
        assert admits("a | Roof Hole & ~c-1", held) == (a or (b and not c))
        assert admits("not (a or roof_hole) and c-1", held) == (not (a or b) and c)
        assert admits(all_of("a | roof_hole", "", "c-1"), held) == ((a or b) and c)
    assert not admits("False", {"a"})


@pytest.mark.parametrize("access", ["__import__('os')", "f(x)", "a &", "a + b", "()", "a (b)"])
def test_access_is_never_run(access):
    with pytest.raises(InputError, match="cannot be read"):
        checked(access)


def test_access_has_a_limit():
    assert checked("~" * 398 + "a")
    with pytest.raises(LimitError):
        checked("~" * 5000 + "a")


def test_every_public_map_is_learned(data):
    files = sorted((data / "maps").rglob("*.*"))
    assert len(files) == 9
    for path in files:
        with KnowledgeBase() as own:
            own.learn(path)
            plan = own.explore({"r1": own.query("place(P)")[0]["P"]}, seconds=0.05)
            assert {*plan.routes["r1"], *dict(plan.unreachable)} == set(own.graph())


@pytest.mark.parametrize("name", ["aws", "depot", "sample"])
def test_nav2_edges_are_those_of_the_file(kb, data, name):
    path = data / "maps" / "nav2" / f"{name}_graph.geojson"
    features = json.loads(path.read_text())["features"]
    at = {f["properties"]["id"]: f["geometry"]["coordinates"] for f in features[::-1]}
    expected = {
        (
            str(p["startid"]),
            str(p["endid"]),
            math.dist(at[p["startid"]], at[p["endid"]])
            if p.get("overridable", True)
            else p["cost"],
        )
        for p in (feature["properties"] for feature in features)
        if "startid" in p
    }
    kb.learn(path)
    assert sorted(tuple(edge.values()) for edge in kb.query("edge(A, B, C)")) == sorted(expected)
    kb.tell("at(r1, 0)")
    assert kb.query("at(r1, Here), route(r1, Here, 1, [First|_], _)")[0]["First"] == "0"


@pytest.mark.parametrize("order", ["012", "201"])
def test_each_fleet_of_the_hotel_keeps_to_its_own_lanes(kb, data, order):
    for fleet in order:
        kb.learn(data / "maps" / "rmf" / "hotel" / f"{fleet}.yaml")
    kb.tell("capability(new, fleet_2)")
    for robot, goal, reaches in [
        ("new", "kitchen", True),
        ("deliveryBot_1", "L3_room1", True),
        ("tinyBot_1", "L3_room1", True),
        ("tinyBot_1", "kitchen", False),
        ("cleanerBotA_1", "L3_room1", False),
    ]:
        assert (not kb.explore({robot: "restaurant"}, [goal]).unreachable) == reaches


def test_tall_and_short_robots_have_their_own_rows_of_the_farm(kb, data):
    path = data / "maps" / "tmap2" / "network_autogen.tmap2.yaml"
    nodes = [entry["node"] for entry in yaml.load(path.read_text(), yaml.CSafeLoader)["nodes"]]
    kb.learn(path)
    for kind in ("robot_short", "robot_tall"):
        kb.tell(f"capability(a_{kind}, {kind})")
        allowed = ("True", kind)
        graph = nx.DiGraph(
            (node["name"], edge["node"])
            for node in nodes
            for edge in node["edges"]
            if edge["restrictions_planning"] in allowed
        ).subgraph(node["name"] for node in nodes if node["restrictions_planning"] in allowed)
        reached = {answer["P"] for answer in kb.query(f"can_reach(a_{kind}, waypoint140, P)")}
        assert reached == {"WayPoint140", *nx.descendants(graph, "WayPoint140")}
        assert 10 < len(reached) < len(nodes)
