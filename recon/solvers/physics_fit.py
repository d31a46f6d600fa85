"""The physics fit: sources and optics together, first under diffusion and then corrected by Monte Carlo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recon.light.monte_carlo import MonteCarlo
from recon.light.optics import Optics
from recon.solvers.bands import Band
from recon.solvers.fitting import Fit, LightModel, gain, source_in_cells
from recon.solvers.likelihood import ErrorSizes, Likelihood
from recon.solvers.priors import Priors
from recon.solvers.problem import Problem
from recon.solvers.search import SEARCH_MODEL_ERROR, first_sources
from recon.solvers.selection import score, select
from recon.solvers.shapes import Background, Ball, Organ, Part
from recon.solvers.transport_correction import transport_correction
from recon.tissues import Tissue

# The least model error to allow for, as a share of the light.
DIFFUSION_ERROR = 0.08
TRANSPORT_ERROR = 0.01
CAMERA_ERROR = 0.04
ATLAS_ERROR = 0.06
# Errors of single patches to try in turn, and what each step must gain in −2 log likelihood.
PATCH_ERRORS = (0.0, 0.035, 0.07, 0.14)
PATCH_ERROR_PRICE = 4.0

ROUGH_PACKETS, FINE_PACKETS = 150_000, 700_000
MAX_FINE_ROUNDS = 3
SETTLED_MM, SETTLED_LOG_OPTICS = 0.25, 0.1
STALE_LOG_OPTICS = 0.35  # optics this far from a band's make its derivatives worth recomputing
ORGAN_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Outcome:
    model: LightModel
    fit: Fit
    optics: list[Optics]  # as fitted, for each band
    largest_quantity: float  # in prior standard deviations

    @property
    def predicted(self) -> np.ndarray:
        return self.model.predicted(self.fit)

    @property
    def misfit(self) -> float:
        """The share of the measured light that the prediction puts in the wrong patch or leaves out."""
        values = self.model.likelihood.values
        return float(np.abs(values - self.predicted).sum() / np.abs(values).sum())


def least_model_error(problem: Problem, of_light_model: float) -> float:
    return float(
        np.linalg.norm([of_light_model, CAMERA_ERROR * problem.from_camera, ATLAS_ERROR * problem.organs_from_atlas])
    )


def whole_organs(problem: Problem) -> list[Organ]:
    labels, generator = problem.labels, np.random.default_rng(0)
    organs = []
    for label in np.setdiff1d(np.flatnonzero(np.bincount(labels.array.ravel())), [Tissue.AIR, Tissue.MUSCLE]):
        voxels = generator.permutation(np.argwhere(labels.array == label))[:ORGAN_POINTS]
        organs.append(Organ(np.zeros(1), int(label), labels.to_mm(voxels[:, ::-1])))
    return organs


class PhysicsFit:
    def __init__(self, problem: Problem, bands: Sequence[Band], backgrounds: Sequence[Background] = ()) -> None:
        self._problem, self._bands, self._backgrounds = problem, list(bands), list(backgrounds)
        self._guessed_optics = [band.optics for band in bands]
        self._priors = Priors(problem, bands[0].diffusion.grid, len(bands))
        self._band_changes = [np.zeros(1) for _ in bands]  # the log changes of optics in each band's own diffusion
        self._organs = whole_organs(problem)
        self._readings = sum(len(band.values) for band in bands)

    def under_diffusion(self, proposed: Sequence[Ball] = (), *, spread: bool) -> Outcome:
        """Start from the proposed sources, or from the global search if that does better."""
        error = least_model_error(self._problem, DIFFUSION_ERROR)
        likelihood = Likelihood(
            self._bands, np.concatenate([band.values for band in self._bands]), np.zeros(self._readings), error
        )
        plain = LightModel(self._bands, likelihood, np.ones(self._readings), np.zeros((self._readings, 0)), np.zeros(0))
        starts: list[Sequence[Part]] = [[ball] for ball in first_sources(plain, 2)] + ([proposed] if proposed else [])
        loose = plain.whitening(ErrorSizes(1.0, SEARCH_MODEL_ERROR))
        fit = min((plain.fit([*start, *self._backgrounds], loose) for start in starts), key=score)
        model = plain
        # The effects of the optics depend on the sources, so they are taken again once those are better known.
        for _ in range(2):
            count = len(fit.sources)
            model, fit = self._refit(
                model, fit, plain.correction, np.zeros(self._readings), DIFFUSION_ERROR, np.zeros(0)
            )
            fit = select(model, fit, self._organs, spread=spread)
            if len(fit.sources) == count:
                break
        if self._backgrounds:
            fit = min(fit, model.settle(model.fit(fit.backgrounds, fit.whitening)), key=score)
        return self._outcome(model, fit)

    def under_transport(self, outcome: Outcome) -> Outcome:
        problem = self._problem
        monte_carlo = MonteCarlo(problem.labels, problem.boundary, smooth_skin=problem.smooth_skin)
        outcome = self._round(monte_carlo, outcome, ROUGH_PACKETS, seed=0)
        # A camera's own errors would hide what more packets could give.
        packets = FINE_PACKETS // 2 if problem.from_camera else FINE_PACKETS
        for seed in range(1, MAX_FINE_ROUNDS + 1):
            before, outcome = outcome, self._round(monte_carlo, outcome, packets, seed)
            if self._settled(before.fit, outcome.fit):
                break
        return outcome

    def _round(self, monte_carlo: MonteCarlo, outcome: Outcome, packets: int, seed: int) -> Outcome:
        fit = outcome.fit
        applied = self._priors.applicable(fit.quantities)
        monte_carlo.smooth_skin = self._priors.smooth_skin(applied)
        corrections = []
        for index, optics in enumerate(outcome.optics):
            changes = self._priors.optics.log_changes(index, applied)
            if np.abs(changes - self._band_changes[index]).max() > STALE_LOG_OPTICS:
                self._bands[index] = self._bands[index].with_optics(
                    optics, self._problem.boundary, monte_carlo.smooth_skin
                )
                self._band_changes[index] = changes
            share = int(packets / len(self._bands) ** 0.75)
            corrections.append(transport_correction(monte_carlo, self._bands[index], optics, fit.sources, share, seed))
        correction, variance = map(np.concatenate, zip(*corrections, strict=True))
        model, fit = self._refit(outcome.model, fit, correction, variance, TRANSPORT_ERROR, applied)
        return self._outcome(model, select(model, fit, self._organs, spread=True))

    def _refit(
        self,
        last: LightModel,
        fit: Fit,
        correction: np.ndarray,
        variance: np.ndarray,
        light_model_error: float,
        applied: np.ndarray,
    ) -> tuple[LightModel, Fit]:
        """The model linearised around this fit, with the error of single patches that suits the data best.

        `applied` are the leading quantities, whose values the correction already includes.
        """
        effects = self._priors.effects(self._bands, source_in_cells(self._bands[0].diffusion.grid, fit.sources))
        applied, quantities = (np.pad(q, (0, effects.shape[1] - len(q))) for q in (applied, fit.quantities))
        correction = correction * gain(effects, quantities - applied)
        least_error = least_model_error(self._problem, light_model_error)
        expected, best = last.predicted(fit), None
        for patch_error in PATCH_ERRORS:
            likelihood = Likelihood(self._bands, expected, variance + patch_error**2, least_error)
            model = LightModel(list(self._bands), likelihood, correction, effects, quantities)
            fit = model.settle(model.fit(fit.parts, model.whitening(fit.whitening.sizes)))
            if best and fit.cost > best[1].cost - PATCH_ERROR_PRICE:
                break
            best = model, fit
        assert best
        return best

    def _outcome(self, model: LightModel, fit: Fit) -> Outcome:
        prior, quantities = self._priors.optics, fit.quantities
        optics = [
            prior.changed(guess, prior.log_changes(n, quantities)) for n, guess in enumerate(self._guessed_optics)
        ]
        return Outcome(model, fit, optics, float(np.abs(quantities).max(initial=0)))

    def _settled(self, before: Fit, after: Fit) -> bool:
        if [type(part) for part in before.parts] != [type(part) for part in after.parts]:
            return False
        moved_mm = max(
            np.linalg.norm(a.centre_mm - b.centre_mm) for a, b in zip(before.sources, after.sources, strict=True)
        )
        change = after.quantities - before.quantities
        drift = max(np.abs(self._priors.optics.log_changes(n, change)).max() for n in range(len(self._bands)))
        slack = max(1.0, after.whitening.sizes.model_error / 0.03)
        return bool(moved_mm < SETTLED_MM * slack and drift < SETTLED_LOG_OPTICS * slack * 2)
