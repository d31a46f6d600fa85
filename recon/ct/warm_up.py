"""Compile the CT kernels at installation, so that the first scan does not wait for them."""

import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.axis import check_geometry
from recon.ct.fdk import reconstruct
from recon.ct.grid import choose_grid
from recon.ct.projector import Projector
from recon.ct.stitching import KERNELS
from recon.ct.survey import survey_views
from recon.volume import Volume


def warm_up() -> Volume:
    """Scans a small cube, and returns its reconstruction."""
    geometry, angles_deg = ConeBeamGeometry(200.0, 300.0, 32, 32, 1.0), np.arange(0, 360, 10.0)
    projector = Projector(Volume.centred(np.ones((8, 8, 8)), 1.0))
    views = [projector.project(geometry, pose) for pose in geometry.pose(angles_deg)]
    check_geometry(survey_views(views.__getitem__, angles_deg, np.zeros(len(views)), geometry), geometry)
    return reconstruct(views.__getitem__, angles_deg, geometry, choose_grid(geometry), device=KERNELS)
