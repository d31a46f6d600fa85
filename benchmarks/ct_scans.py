"""The simulated scan that the CT timings share."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import tifffile

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.shapes import Shape, project_shapes

BINNED_PANEL = ConeBeamGeometry(200.0, 300.0, 384, 486, 0.2992, 2.3, -1.4, 1.2, binning=4)
PHANTOM = (
    Shape((1.0, -0.5, 0.0), (17.0, 13.0, 30.0), 0.053),
    Shape((-6.0, 3.0, 10.0), (5.0, 4.0, 7.0), -0.033),
    Shape((7.0, -4.0, -8.0), (4.0, 3.0, 6.0), -0.014),
    Shape((2.0, 7.0, -2.0), (1.5, 1.5, 18.0), 0.197),
    Shape((-5.0, -5.0, -15.0), (1.0, 1.0, 1.0), 0.197),
)
OPEN_BEAM_COUNTS, DARK_COUNTS = 11000.0, 300


def write_scan(folder: Path, geometry: ConeBeamGeometry, views: int = 360, compression: str | None = "zlib") -> None:
    """A projection folder of PHANTOM with photon noise and a gain for each pixel."""
    random = np.random.default_rng(0)
    flood = OPEN_BEAM_COUNTS * random.normal(1, 0.02, geometry.shape).astype(np.float32)
    tifffile.imwrite(folder / "flat.tif", np.rint(flood + DARK_COUNTS).astype(np.uint16))
    tifffile.imwrite(folder / "dark.tif", np.full(geometry.shape, DARK_COUNTS, np.uint16))
    with tifffile.TiffWriter(folder / "projections.tif", bigtiff=True) as stack:
        for angle_deg in np.arange(views) * 360 / views:
            counts = flood * np.exp(-project_shapes(PHANTOM, geometry, geometry.pose(angle_deg), rays_per_side=1))
            counts += np.sqrt(counts) * random.standard_normal(geometry.shape, np.float32) + DARK_COUNTS + 0.5
            stack.write(counts.astype(np.uint16), compression=compression, predictor=bool(compression), metadata=None)
    fields = asdict(geometry) | {"views": views, "angle_step_deg": 360 / views}
    del fields["binning"]
    (folder / "geometry.yaml").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
