"""Subjects made by formula: a mouse, two phantoms, and the holder. Only numpy and scipy are needed."""

from recon.bodies.mouse import REGIONS, Region, procedural_mouse
from recon.bodies.phantoms import cube_phantom, cylinder_optics, cylinder_phantom
from recon.bodies.xray import ATTENUATION_PER_MM, attenuation_on_holder, xray_attenuation

__all__ = [
    "ATTENUATION_PER_MM",
    "REGIONS",
    "Region",
    "attenuation_on_holder",
    "cube_phantom",
    "cylinder_optics",
    "cylinder_phantom",
    "procedural_mouse",
    "xray_attenuation",
]
