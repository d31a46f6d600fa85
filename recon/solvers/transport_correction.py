"""Correcting diffusion by Monte Carlo, for the sources in hand.

Diffusion says how the light changes as a source moves; Monte Carlo says what the light is. A fit that is repeated
with the ratio of the two converges on the Monte Carlo answer, at the cost of a few runs.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from recon.light.monte_carlo import MonteCarlo
from recon.light.optics import Optics
from recon.light.patches import Patches
from recon.light.sources import Emitter
from recon.solvers.shapes import Shape
from recon.volume import Volume

PILOT_PACKETS = 2000
USUAL_STEPS_PER_PACKET = 220
SMOOTHING_MM = 4.0
PATCH_RATIO_SD = 0.12  # how far one patch's ratio may lie from its neighbours'


def emitter_of(sources: Sequence[Shape], labels: Volume) -> Emitter:
    clouds = [source.points_mm(fine=True) for source in sources]
    clouds = [cloud[labels.values_at(cloud) > 0] for cloud in clouds]
    weights = [np.full(len(c), s.power / max(len(c), 1)) for s, c in zip(sources, clouds, strict=True)]
    return Emitter(np.concatenate(clouds), np.concatenate(weights))


def transport_correction(
    monte_carlo: MonteCarlo,
    optics: Optics,
    patches: Patches,
    diffused: np.ndarray,
    sources: Sequence[Shape],
    packets: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For each patch, Monte Carlo over `diffused`, both for unit power; and the relative variance of that ratio."""
    emitter = emitter_of(sources, monte_carlo.labels)
    # Where packets live long, as in a clear phantom, fewer are sent: diffusion is good there anyway.
    steps_per_packet = monte_carlo.run(optics, emitter, PILOT_PACKETS).steps / PILOT_PACKETS
    packets = int(packets * min(1.0, USUAL_STEPS_PER_PACKET / steps_per_packet))
    transport = monte_carlo.run(optics, emitter, packets, seed=seed)
    light, variance = patches.total(transport.power), patches.total(transport.variance)

    # A patch that few packets reach leans on its neighbours, and those on the whole skin.
    near = np.exp(-cdist(patches.centres_mm, patches.centres_mm, "sqeuclidean") / (2 * SMOOTHING_MM**2))
    near += 1e-6
    local = (near @ light + 1e-30) / (near @ diffused)
    packet_weight = (near @ variance + 1e-60) / (near @ light + 1e-30)
    expected_packets = local * diffused / packet_weight
    trust = expected_packets / (expected_packets + PATCH_RATIO_SD**-2)
    return trust * light / diffused + (1 - trust) * local, 1 / (expected_packets + PATCH_RATIO_SD**-2)
