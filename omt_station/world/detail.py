"""How finely the world is computed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Detail:
    voxel_mm: float
    packets: int  # for each source and band
    beam_packets: int  # for each laser shot
    traced_px: int  # a larger image is traced at this size, then enlarged
    lens_samples: int


DETAILS = {
    "fine": Detail(voxel_mm=0.25, packets=1_500_000, beam_packets=400_000, traced_px=256, lens_samples=32),
    "coarse": Detail(voxel_mm=0.8, packets=30_000, beam_packets=20_000, traced_px=128, lens_samples=6),
}
