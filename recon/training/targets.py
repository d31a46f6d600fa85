"""Sources with a known shape and place, and where to put them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from calibration.errors import DataError
from recon.light.sources import Emitter
from recon.tissues import Tissue
from recon.volume import Volume

SHAPES = ("sphere", "cylinder", "cube")
POINTS = 2048
NEIGHBOUR_MM = (2.0, 7.0)


@dataclass(frozen=True, eq=False)
class Target:
    """A cylinder is as high as it is wide, along z. It and a cube have the volume of the sphere of this radius."""

    centre_mm: np.ndarray
    radius_mm: float
    shape: str = "sphere"

    @property
    def volume_mm3(self) -> float:
        return 4 / 3 * math.pi * self.radius_mm**3

    def contains(self, points_mm: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(np.abs(points_mm - self.centre_mm) / self.radius_mm, -1, 0)
        if self.shape == "cube":
            return np.maximum(np.maximum(x, y), z) < (math.pi / 6) ** (1 / 3)
        if self.shape == "cylinder":
            return np.maximum(np.hypot(x, y), z) < (2 / 3) ** (1 / 3)
        return x**2 + y**2 + z**2 < 1

    def emitter(self) -> Emitter:
        around = Emitter.ball(self.centre_mm, self.radius_mm * (1 if self.shape == "sphere" else 1.4), POINTS)
        return Emitter(around.points_mm[self.contains(around.points_mm)])


def place_targets(
    labels: Volume,
    count: int,
    radius_mm: Sequence[float],
    shapes: Sequence[str],
    tissues: Sequence[int],
    random: np.random.Generator,
) -> list[Target]:
    """Sources wholly inside the body. Every second one lies near the one before: close pairs are the hard ones."""
    depth_mm = ndimage.distance_transform_edt(np.pad(labels.array, 1), sampling=labels.spacing_mm[::-1])
    depth_mm = depth_mm[1:-1, 1:-1, 1:-1] - labels.spacing_mm.max()
    allowed = np.isin(labels.array, tissues or np.arange(1, 256)) & (depth_mm > radius_mm[0])
    if not allowed.any():
        raise DataError(f"no source of radius {radius_mm[0]:g} mm fits inside this body, in the tissues asked for")
    # Most of a body is near its skin, but most of the difficulty is not; and a head is imaged for its brain.
    weight = np.minimum(depth_mm[allowed], 5) * np.where(labels.array[allowed] == Tissue.BRAIN, 2, 1)
    sites = random.choice(np.argwhere(allowed), 4096, p=weight / weight.sum())
    sites_mm = labels.to_mm(sites[:, ::-1] + random.uniform(-0.5, 0.5, sites.shape))
    room_mm = depth_mm[tuple(sites.T)]
    targets: list[Target] = []
    for number in range(count):
        site = int(random.integers(len(sites)))
        if number % 2:
            distance_mm = np.linalg.norm(sites_mm - targets[-1].centre_mm, axis=1)
            site = int(np.abs(distance_mm - random.uniform(*NEIGHBOUR_MM)).argmin())
        radius = random.uniform(radius_mm[0], min(radius_mm[1], room_mm[site]))
        targets.append(Target(sites_mm[site], radius, str(random.choice(shapes))))
    return targets
