import pytest
from rdflib import Graph

from crewlog import InputError, KnowledgeBase

TEAM = """\
@prefix : <http://example.org/team#> .
@prefix dc: <http://purl.org/dc/elements/1.1/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .

:Rover rdfs:subClassOf :Wheeled , [ a owl:Restriction ; owl:onProperty :carries ] .
:Wheeled rdfs:subClassOf :Robot ; owl:equivalentClass :Rolling .
:Robot owl:equivalentClass [ owl:unionOf ( :Wheeled :Drone ) ] .
:Porter owl:equivalentClass [ owl:intersectionOf ( :Rover :Strong ) ] .
:Flying rdfs:subClassOf :Aerial .
:ugv1 a :Rover ; :mass 12.5 ; :wheels 4 ; rdfs:label "Gr\u00fcn"@de ; dc:type :Drone .
:ugv2 a :Porter .
:uav1 a :Drone .
"""


@pytest.fixture(params=["team.ttl", "team.owl", "team.xml"])
def ontology(request, kb, write):
    text = TEAM if ".ttl" in request.param else Graph().parse(data=TEAM).serialize(format="xml")
    file = write(request.param, text)
    assert kb.learn(file).notes == []
    return file


def test_classes_are_closed_under_subclassing(ontology, values):
    assert values("instance_of(ugv1, C)") == ["Robot", "Rolling", "Rover", "Wheeled"]
    assert values("instance_of(R, 'Wheeled')") == ["UGV1", "ugv2"]
    assert values("instance_of(Robot, 'Robot')") == ["UGV1", "uav1", "ugv2"]
    assert values("subclass_of('Porter', C)") == ["Robot", "Rolling", "Rover", "Strong", "Wheeled"]
    assert values("subclass_of(C, 'Robot')") == ["Drone", "Porter", "Rolling", "Rover", "Wheeled"]
    assert values("triple(ugv1, mass, V) ; triple(_, wheels, V) ; triple(_, label, V)") == [
        *(12.5, 4, "Gr\u00fcn")
    ]


def test_a_proof_cites_the_shortest_chain_of_triples(ontology, kb):
    [[step]] = [proof.steps for proof in kb.why("instance_of(ugv1, 'Robot')")]
    assert [(cited.goal, cited.places) for cited in step.steps] == [
        ("triple('UGV1', type, 'Rover')", [str(ontology)]),
        ("triple('Rover', subClassOf, 'Wheeled')", [str(ontology)]),
        ("triple('Wheeled', subClassOf, 'Robot')", [str(ontology)]),
    ]


PARTS = """\
@prefix : <http://example.org/parts#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .

:contains a owl:TransitiveProperty ; owl:inverseOf :inside .
:mounts rdfs:subPropertyOf :contains .
:beside a owl:SymmetricProperty .
:Seeing owl:equivalentClass [ owl:onProperty :contains ; owl:someValuesFrom :Camera ] .
:Electric owl:equivalentClass [ owl:onProperty :power ; owl:hasValue :cells ] .
:Scout owl:equivalentClass [ owl:intersectionOf ( :Seeing :Electric ) ] .
:Stereo rdfs:subClassOf :Camera .
:Mast rdfs:subClassOf [ owl:onProperty :mounts ; owl:someValuesFrom :Stereo ] .
:Buggy rdfs:subClassOf :Electric , [ owl:onProperty :mounts ; owl:someValuesFrom :Mast ] .

:x1 :mounts :boom ; :power :cells ; :beside :x2 .
:eye a :Stereo ; :inside :boom .
:x2 a :Buggy .
:x3 :mounts :hook ; :power :cells .
"""


def test_parts_give_capabilities_through_properties_and_restrictions(kb, write, values):
    kb.learn(write("parts.ttl", PARTS))
    assert values("instance_of(X, 'Seeing')") == ["boom", "x1", "x2"]
    assert values("instance_of(X, 'Scout')") == ["x1", "x2"]
    assert values("instance_of(x3, C)") == ["Electric"]
    assert values("subclass_of('Buggy', C)") == ["Electric", "Scout", "Seeing"]
    assert values("subclass_of(C, 'Seeing')") == ["Buggy", "Mast", "Scout"]
    assert values("related_by(eye, inside, X)") == ["boom", "x1"]
    assert values("related_by(X, contains, eye)") == ["boom", "x1"]
    assert values("related_by(x2, power, X) ; related_by(x2, beside, X)") == ["cells", "x1"]
    cited = str(kb.why("instance_of(x1, 'Seeing')")[0])
    assert all(
        part in cited for part in ("x1, mounts, boom", "eye, inside, boom", "someValuesFrom")
    )
    kb.tell("triple(hook, type, 'Camera')")
    assert values("instance_of(X, 'Scout')") == ["x1", "x2", "x3"]


def test_resources_follow_the_kbs_names_but_never_merge(kb, write, values):
    kb.learn(write("a.ttl", "@prefix : <urn:a#> . :spot a :Spot . :rex a :Dog . :uav1 a :UAV1 ."))
    kb.tell("Robot Rex completed walking")
    assert values("process(R, _), instance_of(R, 'Dog')") == ["Rex"]
    kb.tell("Robot spot completed walking")
    assert values("instance_of(spot, C) ; instance_of(uav1, C)") == ["Spot", "UAV1"]


def test_a_robots_class_serves_as_its_kind(write):
    runs = [("r1", "success"), ("r2", "success"), ("d1", "failure"), ("d2", "failure")] * 20
    log = [{"robot": robot, "process": "lift", "outcome": outcome} for robot, outcome in runs]
    kinds = {"r1": "Rover", "r2": "Rover", "r9": "Rover", "d1": "Drone", "d2": "Drone"}
    turtle = TEAM + ":Drone rdfs:subClassOf :Robot ."
    turtle += "".join(f" :{r} a owl:NamedIndividual, :Robot, :{k} ." for r, k in kinds.items())
    with KnowledgeBase() as classed, KnowledgeBase() as told:
        classed.learn(log, write("team.ttl", turtle))
        told.learn(log)
        told.tell(" ".join(f"robot_kind({robot}, '{kind}')." for robot, kind in kinds.items()))
        for kb in (classed, told):
            kb.tell("at(r9, dock). robot_kind(d9, 'Drone').")
        assert classed.success("r9", "lift") == pytest.approx(told.success("r9", "lift"))
        assert classed.success("r9", "lift") > 0.7 > 0.3 > classed.success("d9", "lift")
        assert "triple(r9, type, 'Rover')" in str(classed.why("robot_kind(r9, K)")[0])
        classed.tell("robot_kind(r9, 'Drone')")
        assert classed.query("robot_kind(r9, K)") == [{"K": "Drone"}]


def test_every_way_of_asking_agrees(ontology, kb):
    for name in ("instance_of", "subclass_of"):
        pairs = sorted((a["X"], a["Y"]) for a in kb.query(f"{name}(X, Y)"))
        goal = f"{name}(X, Y)"
        down = [(a["X"], y) for y in {y for _, y in pairs} for a in kb.query(goal, Y=y)]
        up = [(x, a["Y"]) for x in {x for x, _ in pairs} for a in kb.query(goal, X=x)]
        assert pairs == sorted(set(pairs)) == sorted(down) == sorted(up)


def test_rules_speak_of_classes_until_the_file_is_forgotten(ontology, kb, path):
    rule = "cannot(R, P) :- instance_of(R, 'Wheeled'), subclass_of(P, 'Aerial')."
    assert kb.tell(rule).notes == []
    with KnowledgeBase(path) as reopened:
        assert {"UGV1", "ugv2"} <= reopened.who("flying").left_out.keys()
    assert "did you mean 'Wheeled'" in kb.suggestions("instance_of(R, wheeled)")[0]
    kb.tell("triple(tiny_robot, type, 'Rover')")
    assert len(kb.query("cannot(R, flying)")) == 3
    kb.forget(ontology)
    assert kb.query("cannot(R, flying)") == []


def test_nothing_is_fetched_and_merged_names_are_noted(kb, write, tmp_path):
    secret = write("other.txt", "elsewhere")
    file = write(
        "a.rdf",
        f"""<?xml version="1.0"?>
        <!DOCTYPE rdf:RDF [<!ENTITY outside SYSTEM "{secret.as_uri()}"><!ENTITY a "urn:a#">]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:a="urn:a#"
                 xmlns:owl="http://www.w3.org/2002/07/owl#">
          <owl:Ontology rdf:about="urn:a"><owl:imports rdf:resource="{secret.as_uri()}"/>
          </owl:Ontology>
          <a:Arm rdf:about="urn:b#Arm"><a:says>x&outside;</a:says></a:Arm>
          <a:Arm rdf:about="&a;arm1"/>
        </rdf:RDF>""",
    )
    imports, merged = kb.learn(file).sources[0].notes
    assert "nothing is fetched" in imports
    assert merged.endswith("one constant: Arm")
    assert kb.query("triple(_, says, Text), instance_of(arm1, _)") == [{"Text": "x"}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ttl", "@prefix : <urn:a#> .\n:a :b c:d .\n", r"a\.ttl:2: bad Turtle"),
        ("a.ttl", '@prefix : <urn:a#> .\n:a :b "open', "bad Turtle"),
        ("a.owl", "Prefix(:=<urn:a#>)\nOntology(<urn:a>)", "functional syntax; save it as"),
        ("a.owl", "Prefix: : <urn:a#>\nOntology: <urn:a>", "Manchester syntax; save it as"),
        ("a.ttl", "# nothing\n", "no triple"),
        ("a.owl", "<?xml version='1.0'?>\n<a>\n</b>", r"a\.owl:3: bad XML"),
        ("a.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML"),
    ],
)
def test_a_bad_file_is_refused_clearly(kb, write, name, text, message):
    with pytest.raises(InputError, match=message):
        kb.learn(write(name, text))
