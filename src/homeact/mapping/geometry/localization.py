"""Single-frame localization of people and objects by depth, ground plane or apparent size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from homeact.mapping.geometry.camera import Camera
from homeact.mapping.geometry.range_fusion import ELEVATION_SIGMA, Stance, fuse_distances
from homeact.structures.skeleton import Skeleton

# Adult dimensions in meters, measured between pose model keypoints.
TORSO_LENGTH = 0.5
SHOULDER_WIDTH = 0.35
HIP_HEIGHT = 0.85
MIN_HIP_HEIGHT = 0.08
HALF_BODY_THICKNESS = 0.1
PERSON_BOX_LENGTH = 1.45
FOOT_HEIGHTS = {"heel": 0.02, "toe": 0.02, "ankle": 0.08}
MAX_FOOT_OFFSET = 0.6  # horizontal, from the hips
MAX_STANCE_LENGTH = 0.6  # between the nearest and farthest keypoints of two feet on the floor
FURNITURE_CENTER_HEIGHT = 0.3  # of the visible part of a bed, sofa or table

# Relative standard deviations of the range from a visible torso, an occluded torso and a box.
TORSO_SIZE_SIGMA, OCCLUDED_TORSO_SIZE_SIGMA, BOX_SIZE_SIGMA = 0.1, 0.18, 0.3
MIN_SIGMA_METERS = 0.08
# At a steeper view, the horizontal offset between the feet and the hips is unobservable.
MAX_DEPRESSION_SINE = 0.8
VISIBILITY_THRESHOLD = 0.5
# A standing leg: the vertical extent of the thigh relative to the shin's, and of both to the torso.
MIN_THIGH_TO_SHIN_RATIO, MIN_LEG_TO_TORSO_RATIO = 0.85, 1.15


@dataclass(frozen=True)
class RangeBearingEstimate:
    """A horizontal position relative to the camera, in the map frame.

    Attributes:
        origin: (2,) camera position in meters.
        direction: (2,) unit vector from the camera to the target.
        distance: Horizontal distance in meters.
        sigma: Standard deviation of `distance`.
        method: `depth`, `floor` or `size`.
        is_standing: Whether the person is standing, and so is unlikely to be on furniture.
        max_distance: The distance beyond which the target would be under the floor.
    """

    origin: np.ndarray
    direction: np.ndarray
    distance: float
    sigma: float
    method: str
    is_standing: bool = False
    max_distance: float = np.inf

    @property
    def point(self) -> np.ndarray:
        """(2,) estimated position in meters."""
        return self.origin + self.distance * self.direction


def localize_person(
    camera: Camera,
    skeleton: Skeleton,
    keypoints: np.ndarray,
    confidences: np.ndarray,
    box: np.ndarray,
) -> RangeBearingEstimate | None:
    """Localize a person's hips by depth, else by the feet, else by the size of the torso.

    Args:
        camera: The camera of the frame.
        skeleton: Names the joints.
        keypoints: (joints, 3) x, y and relative depth, in pixels.
        confidences: (joints,) keypoint confidences from 0 to 1.
        box: (4,) xyxy box in pixels, which is used if the torso keypoints are missing.

    Returns:
        The estimate, or None if the person is too small, has only a truncated box, or is where
        the lens distortion has no inverse.
    """
    torso = skeleton.find_joints("left_shoulder", "right_shoulder", "left_hip", "right_hip")
    if len(torso) < 4 or not np.isfinite(keypoints[torso, :2]).all():
        return localize_box(camera, box, PERSON_BOX_LENGTH)
    pixels = keypoints[:, :2]
    is_in_image = ((pixels >= 0) & (pixels <= camera.intrinsics.size)).all(axis=1)
    rays = camera.compute_rays(np.nan_to_num(pixels))
    has_ray = np.isfinite(rays).all(axis=1)
    if not has_ray[torso].all():
        return None
    is_visible = (confidences >= VISIBILITY_THRESHOLD) & is_in_image & has_ray
    shoulder_ray, hip_ray = rays[torso[:2]].mean(axis=0), rays[torso[2:]].mean(axis=0)
    spine = shoulder_ray - hip_ray

    # At any orientation, one direction in the torso's plane is not foreshortened. Its scale is the
    # largest singular value.
    axes = [spine / TORSO_LENGTH, (rays[torso[0]] - rays[torso[1]]) / SHOULDER_WIDTH]
    singular_vectors, (radians_per_meter, minor_scale), _ = np.linalg.svd(axes, full_matrices=False)
    if radians_per_meter < 0.02:
        return None
    # The range refers to the shoulders if their width determined it, else to the torso's center.
    spine_fraction = 0.5 + 0.5 * singular_vectors[1, 0] ** 2
    relative_sigma = TORSO_SIZE_SIGMA if is_visible[torso].all() else OCCLUDED_TORSO_SIZE_SIGMA
    torso_range = 1 / radians_per_meter
    is_upright = spine[2] * torso_range > 0.6 * TORSO_LENGTH * np.hypot(*hip_ray[:2])
    if is_upright:
        # The larger of two similar, noisy scales is too large by about half a standard deviation.
        torso_range *= 1 + 0.5 * relative_sigma * minor_scale / radians_per_meter
        ray, ray_range = hip_ray + spine_fraction * spine, torso_range
    else:
        shoulder_pixels = np.nan_to_num(keypoints[torso[:2], 2].mean())
        shoulder_depth = shoulder_pixels * torso_range / camera.intrinsics.matrix[0, 0]
        offset = spine_fraction * np.clip(shoulder_depth, -TORSO_LENGTH, TORSO_LENGTH)
        ray, ray_range = hip_ray, torso_range - offset
    size_estimate = _make_estimate(camera, ray, ray_range, relative_sigma * torso_range, "size")

    floor_hit = _intersect_ground_plane(camera, hip_ray, MIN_HIP_HEIGHT)
    max_distance = floor_hit[0] if floor_hit else np.inf

    chest_ray = 0.7 * shoulder_ray + 0.3 * hip_ray
    if (chest_range := _measure_range(camera, chest_ray, 0.12 * radians_per_meter)) is not None:
        # An upright person's chest is vertically above the hips.
        hip_range = chest_range
        if is_upright:
            hip_range = chest_range * np.hypot(*chest_ray[:2]) / np.hypot(*hip_ray[:2])
        sigma = (0.08 if is_upright else 0.2) + 0.01 * chest_range**2
        hip_range += HALF_BODY_THICKNESS
        depth_estimate = _make_estimate(camera, hip_ray, hip_range, sigma, "depth")
        # A reading that contradicts the body size belongs to an occluder, a screen or a mirror.
        if 0.4 < depth_estimate.distance / min(size_estimate.distance, max_distance) < 1.6:
            return depth_estimate

    stance = _classify_stance(skeleton, rays, is_visible, torso) if is_upright else Stance.LOW
    feet_estimate = _estimate_range_from_feet(
        camera, skeleton, keypoints, is_visible, rays, hip_ray, stance
    )
    if feet_estimate is not None:
        # Feet on a bed or stool overestimate the range. A shorter one indicates a small person.
        difference = feet_estimate.distance - size_estimate.distance
        z_score = difference / np.hypot(feet_estimate.sigma, size_estimate.sigma)
        if z_score >= (2 if is_upright else 0.7) or feet_estimate.sigma > 2 * size_estimate.sigma:
            feet_estimate = None
        elif stance is Stance.STANDING and z_score < -1.5:
            return feet_estimate
    estimates = [size_estimate] if feet_estimate is None else [size_estimate, feet_estimate]
    distance, sigma = fuse_distances(
        [(estimate.distance, estimate.sigma) for estimate in estimates],
        camera.position[2],
        hip_ray[2] / max(float(np.hypot(*hip_ray[:2])), 1e-9),
        stance,
        max_distance,
    )
    if floor_hit and not is_upright and size_estimate.distance > max_distance:
        # A lying torso that looks too small even on the floor is foreshortened, not raised.
        distance, sigma = max_distance, max(sigma, floor_hit[1])
    sigma = max(sigma, MIN_SIGMA_METERS)
    return replace(estimates[-1], distance=distance, sigma=sigma, max_distance=max_distance)


def localize_box(camera: Camera, box: np.ndarray, length: float) -> RangeBearingEstimate | None:
    """Localize an object by its apparent size. Return None if its box is truncated.

    Args:
        camera: The camera of the frame.
        box: (4,) xyxy box in pixels.
        length: Typical length of the box's longer side, in meters.
    """
    if not _find_untruncated_sides(camera, box).all():
        return None
    left, right, top, bottom, center = _compute_box_rays(camera, box)
    if not np.isfinite([left, right, top, bottom, center]).all():
        return None
    angular_size = np.linalg.norm([left - right, top - bottom], axis=1).max(initial=1e-3)
    ray_range = length / float(angular_size)
    return _make_estimate(camera, center, ray_range, BOX_SIZE_SIGMA * ray_range, "size")


def localize_furniture(
    camera: Camera, box: np.ndarray, length: float
) -> RangeBearingEstimate | None:
    """Localize an object on the floor by the ground plane, or else by its apparent size.

    Args:
        camera: The camera of the frame.
        box: (4,) xyxy box in pixels. Its bottom side, unless truncated, is the object's front edge.
        length: Typical length of the object, in meters.
    """
    *_, bottom, center = _compute_box_rays(camera, box)
    if not np.isfinite(center).all():
        return None
    horizontal_norm = float(np.hypot(*center[:2]))
    has_bottom = _find_untruncated_sides(camera, box)[3]
    if has_bottom and (hit := _intersect_ground_plane(camera, bottom, 0.0)):
        distance, sigma = hit[0] + length / 2.2, float(np.hypot(hit[1], length / 8))
    elif hit := _intersect_ground_plane(camera, center, FURNITURE_CENTER_HEIGHT):
        distance, sigma = hit[0], float(np.hypot(hit[1], length / 4))
    else:
        return localize_box(camera, box, length)
    return _make_estimate(
        camera, center, distance / horizontal_norm, sigma / horizontal_norm, "floor"
    )


def _classify_stance(
    skeleton: Skeleton, rays: np.ndarray, is_visible: np.ndarray, torso: Sequence[int]
) -> Stance:
    """Classify an upright person by proportions, which depend on neither stature nor distance."""
    # Heights per meter of distance, if all joints were equally far from the camera.
    heights = rays[:, 2] / np.hypot(rays[:, 0], rays[:, 1]).clip(min=1e-9)
    torso_height = heights[torso[:2]].mean() - heights[torso[2:]].mean()
    stance = Stance.UNKNOWN
    for side in ("left", "right"):
        leg = skeleton.find_joints(f"{side}_hip", f"{side}_knee", f"{side}_ankle")
        if len(leg) == 3 and is_visible[leg].all():
            thigh, shin = -np.diff(heights[leg])
            is_extended = thigh + shin > MIN_LEG_TO_TORSO_RATIO * torso_height
            if is_extended and thigh > MIN_THIGH_TO_SHIN_RATIO * shin:
                return Stance.STANDING
            stance = Stance.LOW
    return stance


def _estimate_range_from_feet(
    camera: Camera,
    skeleton: Skeleton,
    keypoints: np.ndarray,
    is_visible: np.ndarray,
    rays: np.ndarray,
    hip_ray: np.ndarray,
    stance: Stance,
) -> RangeBearingEstimate | None:
    hits = [
        (*hit, joint)
        for part, height in FOOT_HEIGHTS.items()
        for joint in skeleton.find_joints(f"left_{part}", f"right_{part}")
        if is_visible[joint] and (hit := _intersect_ground_plane(camera, rays[joint], height))
    ]
    if not hits or hip_ray[2] < -MAX_DEPRESSION_SINE:
        return None
    # The ray of a lifted foot intersects the ground too far away.
    max_distance = min(hits)[0] + MAX_STANCE_LENGTH
    distances, sigmas, joints = np.array([hit for hit in hits if hit[0] < max_distance]).T
    foot_indices, horizontal_norm = joints.astype(int), float(np.hypot(*hip_ray[:2]))
    heading = rays[foot_indices, :2].mean(axis=0)
    distance = distances.mean() * (heading @ hip_ray[:2]) / np.hypot(*heading) / horizontal_norm

    # Unless the person stands, the feet are offset from the hips. The pose model's relative depth
    # estimates that offset, but is biased for standing people who are seen from above.
    hip_height = camera.position[2] + distance * hip_ray[2] / horizontal_norm
    is_standing = stance is Stance.STANDING or (
        stance is Stance.UNKNOWN and bool(hip_height > HIP_HEIGHT)
    )
    max_offset = 0.0 if is_standing else MAX_FOOT_OFFSET
    focal_length = camera.intrinsics.matrix[0, 0]
    foot_depth = keypoints[foot_indices, 2].mean() * distance / horizontal_norm / focal_length
    offset = np.nan_to_num(foot_depth + hip_height * camera.pose[2, 2])
    distance -= np.clip(offset, -max_offset, max_offset)
    # From above, a sitter's legs can look straight. The unused offset then indicates the error.
    offset_sigma = 0.4 * (min(abs(offset), MAX_FOOT_OFFSET) if is_standing else MAX_FOOT_OFFSET)
    sigma = float(np.linalg.norm([sigmas.mean(), offset_sigma, 0.05]))
    return _make_estimate(
        camera, hip_ray, distance / horizontal_norm, sigma / horizontal_norm, "floor", is_standing
    )


def _intersect_ground_plane(
    camera: Camera, ray: np.ndarray, height: float
) -> tuple[float, float] | None:
    """Return the horizontal distance at which `ray` reaches z = `height`, and its sigma."""
    camera_height = camera.position[2] - height
    if camera_height < 0.05 or not ray[2] <= -2 * ELEVATION_SIGMA:  # The ray may be NaN.
        return None
    distance = camera_height * np.hypot(*ray[:2]) / -ray[2]
    return distance, ELEVATION_SIGMA * (distance**2 + camera_height**2) / camera_height


def _measure_range(camera: Camera, ray: np.ndarray, half_angle: float) -> float | None:
    """Return the median range of the depth points within `half_angle` radians of `ray`."""
    if camera.get_point_cloud is None:
        return None
    offsets = camera.get_point_cloud() - camera.position
    ranges = np.linalg.norm(offsets, axis=1)
    is_in_cone = offsets @ ray > ranges * np.linalg.norm(ray) * np.cos(half_angle)
    return float(np.median(ranges[is_in_cone])) if is_in_cone.sum() >= 3 else None


def _make_estimate(
    camera: Camera,
    ray: np.ndarray,
    ray_range: float,
    sigma: float,
    method: str,
    is_standing: bool = False,
) -> RangeBearingEstimate:
    """Project a range and its sigma along the 3D `ray` onto the ground plane."""
    horizontal_norm = max(float(np.hypot(*ray[:2])), 1e-9)
    return RangeBearingEstimate(
        origin=camera.position[:2],
        direction=ray[:2] / horizontal_norm,
        distance=float(ray_range * horizontal_norm),
        sigma=max(float(sigma * horizontal_norm), MIN_SIGMA_METERS),
        method=method,
        is_standing=is_standing,
    )


def _compute_box_rays(camera: Camera, box: np.ndarray) -> np.ndarray:
    """Return the rays through the left, right, top and bottom midpoints and the center."""
    (left, top, right, bottom), (x, y) = box, (box[:2] + box[2:]) / 2
    return camera.compute_rays(np.array([(left, y), (right, y), (x, top), (x, bottom), (x, y)]))


def _find_untruncated_sides(camera: Camera, box: np.ndarray) -> np.ndarray:
    """Return whether the left, top, right and bottom sides are clear of the image border."""
    size = camera.intrinsics.size
    margin = 0.005 * size[0]
    return np.concatenate([box[:2] > margin, box[2:] < np.subtract(size, margin)])
