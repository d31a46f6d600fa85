"""The cube of the 3DOL paper and the cylinder of the GCR-Net paper, centred on the origin."""

import numpy as np

from recon.bodies.grid import air_around, axes_mm
from recon.light.optics import Medium, read_table
from recon.tissues import Tissue
from recon.volume import Volume

CYLINDER_RADIUS_MM = 10.0
CYLINDER_HEIGHT_MM = 30.0

# The paper names the organs but gives no shapes, so these ellipsoids (centre, then half-axes) are ours.
CYLINDER_ORGANS = (
    (Tissue.LIVER, (0.0, -1.0, -6.0), (6.5, 5.0, 4.0)),
    (Tissue.LUNG, (-4.4, 1.0, 6.0), (2.6, 3.6, 5.5)),
    (Tissue.LUNG, (4.4, 1.0, 6.0), (2.6, 3.6, 5.5)),
    (Tissue.HEART, (0.0, -3.6, 5.0), (2.6, 2.6, 3.2)),
)


def cube_phantom(voxel_mm: float = 0.5, material: Tissue = Tissue.ADIPOSE, side_mm: float = 25.0) -> Volume:
    """A uniform cube: the paper's is adipose in simulation, and polyoxymethylene on the bench."""
    cube = air_around([side_mm] * 3, voxel_mm)
    x, y, z = (np.abs(axis) < side_mm / 2 for axis in axes_mm(cube))
    cube.array[x & y & z] = material
    return cube


def cylinder_phantom(seed: int = 0, voxel_mm: float = 0.5) -> Volume:
    """Muscle with a rod of bone, two lungs, a heart and a liver, whose sizes and places vary by seed."""
    random = np.random.default_rng(seed)
    cylinder = air_around([2 * CYLINDER_RADIUS_MM, 2 * CYLINDER_RADIUS_MM, CYLINDER_HEIGHT_MM], voxel_mm)
    x, y, z = axes_mm(cylinder)
    inside = (np.hypot(x, y) < CYLINDER_RADIUS_MM) & (np.abs(z) < CYLINDER_HEIGHT_MM / 2)
    cylinder.array[inside] = Tissue.MUSCLE
    for tissue, centre_mm, half_axes_mm in CYLINDER_ORGANS:
        centre = centre_mm + random.uniform(-1, 1, 3) * (0.7, 0.7, 1.5)
        half = half_axes_mm * random.uniform(0.8, 1.15, 3)
        reach = sum(((axis - centre[i]) / half[i]) ** 2 for i, axis in enumerate((x, y, z)))
        cylinder.array[inside & (reach < 1)] = tissue
    bone_x, bone_y, bone_radius = random.uniform((-1.0, 6.0, 1.1), (1.0, 7.3, 1.8))
    cylinder.array[inside & (np.hypot(x - bone_x, y - bone_y) < bone_radius)] = Tissue.BONE
    return cylinder


def cylinder_optics() -> dict[int, Medium]:
    """Table 2 of the GCR-Net paper, at 650 nm, with its scattering read as reduced scattering."""
    return {
        int(Tissue[row["material"].removeprefix("cylinder ").upper()]): Medium(
            float(row["mua_per_mm"]), float(row["musp_per_mm"])
        )
        for row in read_table("phantoms")
        if row["material"].startswith("cylinder ")
    }
