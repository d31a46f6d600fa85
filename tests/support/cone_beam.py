"""A small cone-beam scan of an asymmetric phantom, projected exactly."""

from dataclasses import asdict

import numpy as np
import tifffile

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.grid import Grid
from recon.ct.shapes import Shape, project_shapes

GEOMETRY = ConeBeamGeometry(120.0, 180.0, 72, 56, 0.9, 1.7, -1.1, 1.5)
GRID = Grid((48, 44, 36), 0.6)
ANGLES_DEG = np.arange(0, 360, 3.0)
BODY = Shape((1.0, -0.5, 0.0), (12.0, 10.0, 9.0), 0.04)
PHANTOM = (BODY, Shape((6.0, 3.0, 3.0), (2.5, 2.0, 3.0), 0.12), Shape((-5.0, 2.0, -3.0), (3.0, 3.0, 2.5), -0.025))


def project(shapes=PHANTOM, geometry=GEOMETRY, angles_deg=ANGLES_DEG, lifts_mm=0.0):
    return np.array([project_shapes(shapes, geometry, pose) for pose in geometry.pose(angles_deg, lifts_mm)])


def error(volume, shapes=PHANTOM):
    """The rms error within the first shape, away from every edge, as a part of that shape's attenuation."""
    points_mm = volume.to_mm(np.moveaxis(np.indices(volume.array.shape)[::-1], 0, -1))

    def inside(shape, grown_mm):
        return (((points_mm - shape.centre_mm) / np.add(shape.semi_axes_mm, grown_mm)) ** 2).sum(axis=-1) < 1

    truth = sum(shape.attenuation_per_mm * inside(shape, 0) for shape in shapes)
    smooth = inside(shapes[0], -1.2)
    for shape in shapes[1:]:
        smooth &= inside(shape, -1.2) | ~inside(shape, 1.2)
    return float(np.sqrt(((volume.array - truth)[smooth] ** 2).mean())) / shapes[0].attenuation_per_mm


def write_geometry(folder, geometry=GEOMETRY, **changes):
    fields = asdict(geometry) | {"binning": None, "views": len(ANGLES_DEG), "angle_step_deg": 3.0} | changes
    (folder / "geometry.yaml").write_text("".join(f"{k}: {v}\n" for k, v in fields.items() if v is not None))


def write_folder(folder, line_integrals, geometry=GEOMETRY, **changes):
    folder.mkdir()
    random = np.random.default_rng(0)
    flood = random.normal(50000, 1000, geometry.shape)
    counts = random.poisson(flood * np.exp(-line_integrals)) + 300
    tifffile.imwrite(folder / "projections.tif", counts.astype(np.uint16), photometric="minisblack")
    tifffile.imwrite(folder / "flat.tif", np.rint(flood + 300).astype(np.uint16))
    tifffile.imwrite(folder / "dark.tif", np.full(geometry.shape, 300, np.uint16))
    write_geometry(folder, geometry, **{"views": len(counts)} | changes)
    return folder
