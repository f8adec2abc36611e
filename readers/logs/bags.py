"""Where a ROS 2 bag is."""

from .ros_actions import bag_file

__all__ = ["bag_file"]
