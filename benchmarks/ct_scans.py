"""The simulated scan that the CT timings share."""

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.shapes import Shape

BINNED_PANEL = ConeBeamGeometry(200.0, 300.0, 384, 486, 0.2992, 2.3, -1.4, 1.2, binning=4)
PHANTOM = (
    Shape((1.0, -0.5, 0.0), (17.0, 13.0, 30.0), 0.053),
    Shape((-6.0, 3.0, 10.0), (5.0, 4.0, 7.0), -0.033),
    Shape((7.0, -4.0, -8.0), (4.0, 3.0, 6.0), -0.014),
    Shape((2.0, 7.0, -2.0), (1.5, 1.5, 18.0), 0.197),
    Shape((-5.0, -5.0, -15.0), (1.0, 1.0, 1.0), 0.197),
)
