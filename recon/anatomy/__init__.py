"""Tissue labels from a CT."""

from recon.anatomy.atlas.model import Atlas
from recon.anatomy.materials import material_named
from recon.anatomy.segmentation import Segmentation, segment

__all__ = ["Atlas", "Segmentation", "material_named", "segment"]
