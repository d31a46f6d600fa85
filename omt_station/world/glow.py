"""The light that leaves a subject's skin, as power in each boundary voxel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from calibration.errors import DataError
from calibration.stage import StagePose
from drivers.simulated.scene import Band
from omt_station.world.detail import Detail
from omt_station.world.emission import OPEN_BANDS, STATED_WIDTH_NM, Emission
from omt_station.world.subjects import Subject
from recon.light.boundary import Boundary
from recon.light.monte_carlo import MonteCarlo
from recon.light.sources import Beam, Emitter, entry_points
from recon.volume import Volume

AUTOFLUORESCENCE_PER_MM = 1e-7  # photons emitted within a band, per photon and millimetre of its path
ANISOTROPY = 0.7
UNMEASURED_SHARE = 0.005  # of the usual packets, for a band seen only by the rig's checks for stray light
BEAM_RAYS = 256
LEAST_STOKES_SHIFT_NM = 20.0


@dataclass(frozen=True, eq=False)
class Shot:
    """Shares of the laser's photons."""

    excitation: np.ndarray | float
    emission: np.ndarray | float  # within the band asked for
    missed: float = 0.0  # passes the body by


class Glow(Protocol):
    def luminescence(self, band: Band | None) -> np.ndarray:
        """Photons per second within the band, at the sources' full strength."""

    def shot(self, pose: StagePose, beam: Beam, laser_nm: float, band: Band | None) -> Shot:
        """`beam` is in the body's frame."""


class ProceduralGlow:
    """By Monte Carlo, on the subject's own grid and with its own optics."""

    def __init__(self, subject: Subject, boundary: Boundary, emission: Emission, detail: Detail) -> None:
        self._subject, self._boundary, self._emission, self._detail = subject, boundary, emission, detail
        self._balls = [Emitter.ball(np.array(source.centre_mm), source.radius_mm, 2048) for source in subject.sources]
        self._patterns: dict[tuple[int, float, int], np.ndarray] = {}
        self._last_beam: tuple[bytes, np.ndarray, Volume] | None = None

    @cached_property
    def _transport(self) -> MonteCarlo:
        return MonteCarlo(self._subject.labels, self._boundary, smooth_skin=True, anisotropy=ANISOTROPY)

    def luminescence(self, band: Band | None) -> np.ndarray:
        power = np.zeros(len(self._boundary))
        parts = [band] if band else OPEN_BANDS
        share = (1 if self._emission.is_measured(band) else UNMEASURED_SHARE) / len(parts)
        for part in parts:
            for number, source in enumerate(self._subject.sources):
                if photons_per_s := self._emission.photons_per_s(source, part):
                    power += photons_per_s * self._pattern(number, part.centre_nm, share)
        return power

    def shot(self, pose: StagePose, beam: Beam, laser_nm: float, band: Band | None) -> Shot:
        try:
            entering = len(entry_points(beam, self._subject.labels, BEAM_RAYS)) / BEAM_RAYS
        except DataError:
            return Shot(0.0, 0.0, missed=1.0)
        key = np.r_[beam.start_mm, beam.direction].tobytes()
        if self._last_beam is None or self._last_beam[0] != key:
            optics, seed = self._subject.optics(laser_nm), int.from_bytes(key) % 1_000_003
            light = self._transport.run(optics, beam, self._detail.beam_packets, seed=seed, fluence=True)
            assert light.fluence is not None
            self._last_beam = key, light.power, light.fluence
        _, excitation, fluence = self._last_beam
        fluoresces = band is not None and band.centre_nm >= laser_nm + LEAST_STOKES_SHIFT_NM
        emission = self._fluorescence(fluence, band) if band and fluoresces else 0.0
        return Shot(entering * excitation, entering * emission, 1 - entering)

    def _fluorescence(self, fluence: Volume, band: Band) -> np.ndarray:
        """Each ball of dye shines evenly, as brightly as the mean fluence in it. All tissue shines faintly."""
        lit = np.flatnonzero(fluence.array)
        weights = fluence.array.ravel()[lit]
        points_mm = fluence.to_mm(np.stack(np.unravel_index(lit, fluence.array.shape)[::-1], axis=1))
        optics = self._subject.optics(band.centre_nm)
        power = self._transport.run(optics, Emitter(points_mm, weights), self._detail.beam_packets // 4).power
        power *= AUTOFLUORESCENCE_PER_MM * weights.sum() * fluence.voxel_mm3
        if self._emission.protocol.modality == "fmt":
            for number, (source, ball) in enumerate(zip(self._subject.sources, self._balls, strict=True)):
                excited = source.yield_mm2 * fluence.values_at(ball.points_mm).mean()
                power += excited * self._pattern(number, band.centre_nm)
        return power * band.width_nm / STATED_WIDTH_NM

    def _pattern(self, number: int, wavelength_nm: float, share: float = 1.0) -> np.ndarray:
        """The light of one source of unit power, from a share of the usual number of packets."""
        packets = int(share * self._detail.packets)
        if (key := (number, wavelength_nm, packets)) not in self._patterns:
            optics = self._subject.optics(wavelength_nm)
            seed = self._subject.seed + 10_000 * number + round(wavelength_nm)
            light = self._transport.run(optics, self._balls[number], packets, seed=seed)
            self._patterns[key] = light.power
        return self._patterns[key]
