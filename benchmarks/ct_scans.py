"""The simulated scan that the CT timings share."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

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


def write_scan(folder: Path, geometry: ConeBeamGeometry, unbinned: bool = False) -> None:
    """A projection folder of PHANTOM at 1° steps, with photon noise and a gain for each pixel, as Deflate TIFF.

    `unbinned` repeats each pixel to fill the whole panel, and does not compress: that is enough for a timing.
    """
    random, repeat = np.random.default_rng(0), geometry.binning if unbinned else 1
    packing: dict[str, Any] = {} if unbinned else {"compression": "zlib", "predictor": True}

    def frame(counts: np.ndarray) -> np.ndarray:
        return np.rint(counts + DARK_COUNTS).astype(np.uint16).repeat(repeat, axis=1).repeat(repeat, axis=0)

    flood = OPEN_BEAM_COUNTS * random.normal(1, 0.02, geometry.shape).astype(np.float32)
    tifffile.imwrite(folder / "flat.tif", frame(flood))
    tifffile.imwrite(folder / "dark.tif", frame(0 * flood))
    with tifffile.TiffWriter(folder / "projections.tif", bigtiff=True) as stack:
        for angle_deg in range(360):
            counts = flood * np.exp(-project_shapes(PHANTOM, geometry, geometry.pose(angle_deg), rays_per_side=1))
            counts += np.sqrt(counts) * random.standard_normal(geometry.shape, np.float32)
            stack.write(frame(counts), metadata=None, **packing)
    fields = asdict(geometry.at_binning(geometry.binning // repeat)) | {"views": 360, "angle_step_deg": 1}
    del fields["binning"]
    (folder / "geometry.yaml").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
