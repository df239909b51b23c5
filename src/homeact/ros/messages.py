"""Conversion of activities and areas to ROS messages."""

import json
from collections.abc import Mapping

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from matplotlib.colors import to_rgb
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from homeact.mapping.area_plot import assign_area_colors
from homeact.mapping.areas import AreaMap
from homeact.runtime.stream import Update


def make_actions_message(
    update: Update, stamp: float, positions: Mapping[int, np.ndarray]
) -> String:
    """Serialize one frame's activities as JSON.

    Args:
        update: The recognition result.
        stamp: The image's header stamp, in seconds.
        positions: (2,) map position in meters per localized track id.
    """
    coordinates = {track_id: point.round(2).tolist() for track_id, point in positions.items()}
    people = [
        {
            "person": int(activity.person),
            "action": activity.action,
            "area": activity.area,
            "confidence": round(float(np.nan_to_num(activity.confidence or 0)), 3),
            "position": coordinates.get(activity.person),
        }
        for activity in update.activities
    ]
    return String(data=json.dumps({"version": 1, "stamp": stamp, "people": people}))


def make_pose_message(x: float, y: float, yaw: float = 0.0, z: float = 0.0) -> Pose:
    """Create a pose at `x`, `y` and `z` in meters, with the heading `yaw` in radians."""
    qx, qy, qz, qw = Rotation.from_euler("z", yaw).as_quat().tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def make_markers_message(area_map: AreaMap) -> MarkerArray:
    """Create an outline, a label and a goal arrow per area of `area_map`, replacing all markers."""
    header, colors = Header(frame_id=area_map.frame), assign_area_colors(area_map)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for index, area in enumerate(area_map.areas):
        red, green, blue = to_rgb(colors[area.use])
        color = ColorRGBA(r=red, g=green, b=blue, a=1.0 if area.basis == "people" else 0.4)
        common_fields = {"header": header, "id": index, "color": color}
        outline = Marker(
            ns="outlines",
            type=Marker.LINE_STRIP,
            pose=make_pose_message(0.0, 0.0),
            scale=Vector3(x=0.05),
            points=[Point(x=x, y=y) for x, y in (*area.polygon, area.polygon[0])],
            **common_fields,
        )
        label = Marker(
            ns="names",
            type=Marker.TEXT_VIEW_FACING,
            pose=make_pose_message(*area.centre, z=0.5),
            scale=Vector3(z=0.25),
            text=f"{area.name} ({area.confidence_label})",
            **common_fields,
        )
        markers += [outline, label]
        if area.goal:
            arrow = Marker(
                ns="goals",
                type=Marker.ARROW,
                pose=make_pose_message(*area.goal),
                scale=Vector3(x=0.4, y=0.08, z=0.08),
                **common_fields,
            )
            markers.append(arrow)
    return MarkerArray(markers=markers)
