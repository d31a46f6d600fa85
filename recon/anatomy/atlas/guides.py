"""Skin, lungs and skeleton as distance maps, which is the form in which two animals are compared."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from recon.anatomy.grids import binned, block_size, cropped, points_mm
from recon.anatomy.morphology import Morphology
from recon.tissues import Tissue
from recon.volume import Volume

VOXEL_MM = 0.8
TRUNK_HALF_LENGTH_MM = 32.0
LIMB_RADIUS_MM = 4.0


@dataclass(frozen=True)
class Guides:
    """Distances in mm round the chest; negative inside the trunk and inside the lungs."""

    skin: Volume
    lung: Volume
    bone: Volume
    lung_centre_mm: np.ndarray

    @classmethod
    def of(cls, labels: Volume) -> "Guides":
        lungs = labels.array == Tissue.LUNG
        centre_mm = points_mm(labels, lungs).mean(axis=0)
        labels = cropped(labels, Morphology.of(labels).box_around(lungs, TRUNK_HALF_LENGTH_MM))
        block = block_size(labels, VOXEL_MM)
        body, lung, bone = (
            _padded(binned(labels.with_array(mask), block))
            for mask in (labels.array != Tissue.AIR, labels.array == Tissue.LUNG, labels.array == Tissue.BONE)
        )
        shapes = Morphology.of(body)
        # Limbs lie differently in every scan, so they are left out.
        core = shapes.distance_to(body.array < 0.5) > LIMB_RADIUS_MM
        trunk = body.array * (shapes.distance_to(core) < LIMB_RADIUS_MM + VOXEL_MM)
        skeleton = shapes.distance_to((bone.array > 0.1) & (trunk > 0))
        maps = (_signed_distance(shapes, trunk), _signed_distance(shapes, lung.array), shapes.blur(skeleton, 0.6))
        skin_map, lung_map, bone_map = (body.with_array(distance) for distance in maps)
        return cls(skin_map, lung_map, bone_map, centre_mm)


def sample(volume: Volume, points: np.ndarray, order: int = 1) -> np.ndarray:
    index = np.moveaxis(volume.to_index(points)[..., ::-1], -1, 0)
    return ndimage.map_coordinates(volume.array, index, order=order, mode="nearest")


def _padded(volume: Volume) -> Volume:
    margin = 5
    return Volume(np.pad(volume.array, margin), volume.spacing_mm, volume.to_mm([-margin] * 3), volume.direction)


def _signed_distance(shapes: Morphology, fraction: np.ndarray) -> np.ndarray:
    """The share of each edge voxel that is filled puts the surface within that voxel."""
    inside, voxel_mm = fraction > 0.5, float(shapes.spacing_zyx_mm.mean())
    distance = np.where(inside, voxel_mm / 2 - shapes.distance_to(~inside), shapes.distance_to(inside) - voxel_mm / 2)
    return np.where((fraction > 0) & (fraction < 1), (0.5 - fraction) * voxel_mm, distance).astype(np.float32)
