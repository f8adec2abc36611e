"""The action goals of a live ROS 2 graph, through the user's own rclpy."""

from __future__ import annotations

import logging
import time
from functools import partial
from importlib.util import find_spec
from typing import Any

from ..errors import SetupError
from ..plain import to_json
from ..readers.logs.ros_actions import STATUS_TOPIC, STATUS_TYPE, GoalTracker
from ..readers.streams import StreamReader
from .feeds import POLL_SECONDS, StreamFeed
from .fleet import LiveFleet

DISCOVERY_SECONDS = 0.5

_log = logging.getLogger(__name__)


class RosFeed(StreamFeed):
    """Each goal as it ends, from every action server that is or comes up.

    Raises:
        SetupError: rclpy is missing.
    """

    def __init__(self, fleet: LiveFleet) -> None:
        if not all(map(find_spec, ("rclpy", "action_msgs"))):
            raise SetupError(
                "--ros needs rclpy from your ROS 2 install: source its setup.bash, and run crewlog "
                "with the same version of Python"
            )
        super().__init__("ROS", fleet, {})

    def _listen(self, reader: StreamReader) -> None:
        import rclpy
        from action_msgs.msg import GoalStatusArray
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.qos import DurabilityPolicy, QoSProfile
        from rclpy.signals import SignalHandlerOptions

        context, tracker, followed = rclpy.Context(), GoalTracker(), set()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("crewlog", context=context)
        # As action clients subscribe, but with a queue deep enough to miss no change of status.
        quality = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

        def take(topic: str, message: Any) -> None:
            for row in tracker.update(topic, message, time.time()):
                self._pass_on(self._read(reader.read, f"{to_json(row)}\n".encode()))

        def discover() -> None:
            for topic, types in node.get_topic_names_and_types():
                if topic.endswith(STATUS_TOPIC) and STATUS_TYPE in types and topic not in followed:
                    followed.add(topic)
                    node.create_subscription(GoalStatusArray, topic, partial(take, topic), quality)
                    _log.info("Following the action %s", topic.removesuffix(STATUS_TOPIC))

        node.create_timer(DISCOVERY_SECONDS, discover)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        try:
            while not self._stopping.is_set():
                executor.spin_once(timeout_sec=POLL_SECONDS)
        finally:
            executor.shutdown()
            node.destroy_node()
            rclpy.shutdown(context=context)
