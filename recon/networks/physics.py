"""What the diffusion model alone can say of each cell: scans with one or two sources, and sparse solutions.

Nothing here moves a source between cells or decides how many there are. Arrays are [case, patch] or [case, cell].
"""

from dataclasses import dataclass

import torch
from torch import Tensor

MODEL_ERROR = 0.05
COUNTING_NOISE = 1e-5  # of the total light: as if 100,000 packets had been counted
STRAY_LIGHT = 1e-4  # of the brightest patch
MISFIT_FLOOR = 0.1


@dataclass(frozen=True, eq=False)
class PatchLight:
    light: Tensor  # sums to 1 over the seen patches
    weight: Tensor  # 1 / standard deviation, model error included; 0 where unseen

    @classmethod
    def weighed(cls, light: Tensor, variance: Tensor, seen: Tensor) -> "PatchLight":
        positive = light.clamp_min(0)
        variance = variance + (MODEL_ERROR * positive) ** 2 + COUNTING_NOISE * positive
        variance = variance + (STRAY_LIGHT * positive.amax(1, keepdim=True)) ** 2
        return cls(light, variance.clamp_min(1e-20).rsqrt() * seen)

    def mean_square(self, squares: Tensor) -> Tensor:
        return squares.clamp_min(0) / (self.weight > 0).sum(1, keepdim=True).clamp_min(1) + MISFIT_FLOOR

    def residual(self, predicted: Tensor) -> Tensor:
        return (self.light - predicted) * self.weight

    def tilts(self) -> Tensor:
        """[case, 2, patch]: how wrong optics, or light that has hardly scattered, would bend the weighted light."""
        clear = self.light.clamp_min(0) * self.weight
        level = self.light.clamp_min(1e-7).log()
        level = level - (clear**2 * level).sum(1, keepdim=True) / (clear**2).sum(1, keepdim=True).clamp_min(1e-9)
        return torch.stack([0.15 * clear * level, 0.03 * clear * level**2], dim=1)


def point_scan(patterns: Tensor, measured: PatchLight) -> tuple[Tensor, Tensor]:
    """The misfit that a single source in each cell would leave, and the light that it would have to give."""
    precision = measured.weight**2
    overlap = ((measured.light * precision) @ patterns.T).clamp_min(0)
    light = overlap / (precision @ patterns.square().T).clamp_min(1e-20)
    return measured.mean_square((measured.light**2 * precision).sum(1, keepdim=True) - overlap * light), light


def shape_scan(patterns: Tensor, measured: PatchLight) -> tuple[Tensor, Tensor]:
    """The same in logarithms, with a free slope: wrong optics steepen or flatten the light but keep its shape."""
    precision = (measured.light.clamp_min(0) * measured.weight) ** 2
    total = precision.sum(1, keepdim=True).clamp_min(1e-9)
    share = precision / total
    seen, model = measured.light.clamp_min(1e-12).log(), patterns.log().T + 6
    seen = seen - (share * seen).sum(1, keepdim=True)
    covariance, spread = (share * seen) @ model, share @ model.square() - (share @ model).square()
    slope = (covariance + 0.02) / (spread + 0.02)
    left = (share * seen**2).sum(1, keepdim=True) - 2 * slope * covariance + slope**2 * spread
    return measured.mean_square(left * total), slope


def pair_scan(patterns: Tensor, measured: PatchLight, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each of a short list of cells, with a second source in any other: the least misfit, how likely the cell is
    to be one of the two, and the light that it would give."""
    columns = patterns[cells] * measured.weight[:, None]
    size = columns.norm(dim=2, keepdim=True).clamp_min(1e-9)
    columns, target = columns / size, measured.light * measured.weight
    # A case at a time, so that its pairs stay in the processor's cache.
    cases = zip(columns, target, (measured.weight > 0).sum(1).clamp_min(1), strict=True)
    least, odds, light = map(torch.stack, zip(*(_pairs(*case) for case in cases), strict=True))
    return least, 2 * odds / odds.sum(1, keepdim=True), light / (odds * size[..., 0])


def _pairs(columns: Tensor, target: Tensor, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    overlap, alike = columns @ target[:, None], columns @ columns.T
    apart = alike.square().neg_().add_(1 + 1e-5)
    strength = torch.addcmul(overlap, alike, overlap.T, value=-1).div_(apart)
    other = torch.addcmul(overlap.T, alike, overlap, value=-1).div_(apart)
    explained = (strength * overlap).addcmul_(other, overlap.T).masked_fill_(torch.minimum(strength, other) <= 0, 0)
    misfit = explained.neg_().add_(target.square().sum()).clamp_min_(0).div_(patches).add_(MISFIT_FLOOR)
    least = misfit.amin(1)
    odds = misfit.reciprocal_().mul_(least.min()).clamp_min_(0.01).pow_(3).square_().square_()
    return least, odds.sum(1), (odds * strength).sum(1).clamp_min(0)


class SparseSolution:
    """Sparse Bayesian learning (MacKay's update, as in Tipping, JMLR 1, 211) on a short list of cells, kept positive.

    Its *demand* on a cell is above 1 where more light from there would explain the measurement better.
    """

    def __init__(self, patterns: Tensor, measured: PatchLight, cells: Tensor) -> None:
        self.cells, self._patterns, self._measured = cells, patterns, measured
        self._columns = patterns[cells] * measured.weight[:, None]
        self._target = (measured.light * measured.weight)[..., None]
        self._prior = self._target.square().sum(1) / self._columns.square().sum(2).clamp_min(1e-6) / cells.shape[1]

    def refine(self, steps: int, noise: float, tilted: bool) -> Tensor:
        """The share of the measured light that comes from each cell, if its variance is `noise` times that stated."""
        identity = torch.eye(self._columns.shape[2], device=self.cells.device)
        tilts = self._measured.tilts() * tilted
        errors = noise * identity + tilts.mT @ tilts
        for _ in range(steps):
            covariance = torch.baddbmm(errors, self._columns.mT * self._prior[:, None], self._columns)
            lower = torch.linalg.cholesky_ex(covariance).L
            self._whiten = torch.linalg.solve_triangular(lower, identity.expand_as(lower), upper=False)
            self._dual = self._whiten.mT @ (self._whiten @ self._target)
            pull = (self._columns @ self._dual)[..., 0]
            light = self._prior * pull
            demand = pull.clamp_min(0).square() / (self._columns @ self._whiten.mT).square().sum(2).clamp_min(1e-12)
            self._prior = (self._prior * demand.clamp(0.05, 10)).clamp_max(4)
        return light.new_zeros(len(light), len(self._patterns)).scatter_(1, self.cells, light.clamp_min(0))

    def demand(self) -> Tensor:
        weight = self._measured.weight
        pull = (self._dual[..., 0] * weight) @ self._patterns.T
        whitened = (self._whiten * weight[:, None]) @ self._patterns.T
        return pull / torch.linalg.vector_norm(whitened, dim=1).clamp_min(1e-6)
