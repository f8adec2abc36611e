import numpy as np
import pytest

pytest.importorskip("rosbags")

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from crewlog import KnowledgeBase
from crewlog.errors import InputError
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.readers.logs.ros_actions import bag_file, robot_of

STORE = get_typestore(Stores.ROS2_JAZZY)
STATUSES = "action_msgs/msg/GoalStatusArray"


def record(path, messages, storage=StoragePlugin.SQLITE3):
    """Write a bag of (topic, second, {goal: status})."""
    types = STORE.types

    def status(goal, code):
        uuid = types["unique_identifier_msgs/msg/UUID"](np.full(16, goal, np.uint8))
        info = types["action_msgs/msg/GoalInfo"](uuid, types["builtin_interfaces/msg/Time"](0, 0))
        return types["action_msgs/msg/GoalStatus"](info, code)

    with Writer(path, version=8, storage_plugin=storage) as writer:
        topics = {topic for topic, _, _ in messages}
        connections = {t: writer.add_connection(t, STATUSES, typestore=STORE) for t in topics}
        for topic, second, goals in messages:
            message = types[STATUSES]([status(*goal) for goal in goals.items()])
            writer.write(connections[topic], second * 10**9, STORE.serialize_cdr(message, STATUSES))
    return path


def executions(log):
    robots, processes, rows, _ = log.content
    fields = rows[["robot", "process", "seconds", "outcome"]].tolist()
    return [(robots[robot], processes[process], *rest) for robot, process, *rest in fields]


@pytest.mark.parametrize("storage", StoragePlugin)
def test_goals_become_executions(tmp_path, storage):
    drive, dock = "/ugv1/navigate_to_pose/_action/status", "/ugv2/base/dock/_action/status"
    messages = [
        (drive, 1, {1: 4, 2: 2}),
        (dock, 2, {3: 2}),
        (dock, 4, {3: 6}),
        (drive, 9, {1: 4, 2: 4}),
        (drive, 10, {2: 4, 4: 2}),
    ]
    bag = record(tmp_path / "bag", messages, storage)
    expected = [("ugv2", "dock", 2, -1), ("ugv1", "navigate_to_pose", 8, 1)]
    log = read_log(bag_file(bag))
    assert executions(log) == expected
    assert "passed over 2 goals that did not end while it recorded" in log.notes
    (bag / "metadata.yaml").unlink()
    assert executions(read_log(bag_file(bag))) == expected


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ({0: {1: 2}, 5: {1: 2, 2: 2}, 6: {1: 6, 2: 2}, 9: {1: 6, 2: 4}}, [(9, 1)]),
        ({0: {1: 2}, 5: {1: 6, 2: 2}, 7: {2: 6, 3: 2}, 8: {3: 6}}, [(8, -1)]),
        ({0: {1: 2}, 5: {1: 6}, 6: {1: 6, 2: 2}, 9: {1: 6, 2: 4}}, [(5, -1), (3, 1)]),
        ({0: {1: 2}, 1: {1: 2, 2: 2}, 8: {1: 6, 2: 2}, 9: {1: 6, 2: 4}}, [(8, -1), (8, 1)]),
        ({0: {1: 2}, 3: {1: 3}, 4: {1: 5}, 6: {1: 5, 2: 4}}, [(4, 2), (0, 1)]),
    ],
    ids=["preempted", "preempted, then failed", "retried", "side by side", "cancelled, then quick"],
)
def test_only_a_goal_that_another_replaces_is_no_failure(tmp_path, statuses, expected):
    messages = [("/follow_path/_action/status", time, goals) for time, goals in statuses.items()]
    log = read_log(bag_file(record(tmp_path / "bag", messages)), LogOptions(fill={"robot": "a"}))
    assert executions(log) == [("a", "follow_path", *each) for each in expected]


@pytest.mark.parametrize(
    ("namespace", "robot"),
    [
        ("plant/ugv2", "ugv2"),
        ("plant/ada", "ada"),
        ("tb3_0/left_arm/joint_trajectory_controller", "tb3_0"),
        ("ugv1/mast", "ugv1"),
        ("arm2", "arm2"),
        ("robot1/ur10e", "robot1/ur10e"),
        ("", ""),
    ],
)
def test_the_robot_of_a_namespace(namespace, robot):
    assert robot_of(namespace) == robot


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ({0: {1: 2}, 5: {1: 2, 2: 2}, 6: {1: 6, 2: 2}, 9: {1: 6, 2: 4}}, [(6, -1), (4, 1)]),
        ({0: {1: 2}, 1: {1: 2, 2: 1}, 2: {1: 6, 2: 1}, 3: {2: 2}, 9: {2: 4}}, [(2, -1), (6, 1)]),
        ({0: {1: 2, 2: 1}, 4: {1: 2, 2: 6}, 7: {1: 4}}, [(7, 1)]),
    ],
    ids=["side by side", "queued", "given up in the queue"],
)
def test_other_servers_do_not_preempt_and_a_queue_is_no_work(tmp_path, statuses, expected):
    messages = [("/a/pick/_action/status", time, goals) for time, goals in statuses.items()]
    log = read_log(bag_file(record(tmp_path / "bag", messages)))
    assert executions(log) == [("a", "pick", *each) for each in expected]


def test_one_model_of_arm_in_two_namespaces_is_two_robots(tmp_path):
    messages = [
        (f"/{side}/ur10e/move/_action/status", time, {1: status})
        for time, status in ((1, 2), (2, 4))
        for side in ("left", "right")
    ]
    assert len(read_log(bag_file(record(tmp_path / "bag", messages))).content.robots) == 2


def test_an_mcap_that_was_cut_short_names_the_remedy(tmp_path):
    bag = record(tmp_path / "bag", [("/a/x/_action/status", 1, {1: 2})], StoragePlugin.MCAP)
    (bag / "bag.mcap").write_bytes((bag / "bag.mcap").read_bytes()[:-50])
    with pytest.raises(InputError, match="mcap recover"):
        read_log(bag_file(bag))


def test_unusable_bags_say_why(tmp_path):
    bag = record(tmp_path / "bag", [("/odom", 1, {})])
    with pytest.raises(InputError, match="--include-hidden-topics"):
        read_log(bag_file(bag))
    (bag / "bag.db3").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is not a ROS 2 bag that can be read"):
        read_log(bag_file(bag))


def test_a_kb_learns_a_bag_once_by_any_of_its_names(tmp_path):
    topic = "/ugv1/dock/_action/status"
    bag = record(tmp_path / "bag", [(topic, 1, {1: 2}), (topic, 3, {1: 4})])
    with KnowledgeBase(auto_refit=False) as kb:
        kb.learn(bag)
        kb.learn(*bag.iterdir())
        assert [(each["robot"], each["end"]) for each in kb.executions()] == [("ugv1", 3)]
