"""From a problem to its solution, by any method."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from calibration.errors import DataError
from recon.light.boundary import find_boundary
from recon.light.optics import Optics, tissue_optics
from recon.solvers import trust
from recon.solvers.fitting import source_in_cells
from recon.solvers.ivtcg import sparse_sources
from recon.solvers.maps import fluence_map, source_map
from recon.solvers.physics_fit import Outcome, PhysicsFit
from recon.solvers.problem import METHODS, Measurement, Problem, Solution
from recon.solvers.readings import Readings, take_readings
from recon.solvers.shapes import Ball, Shape
from recon.tissues import tissue_name
from recon.volume import Volume

NETWORKS = {"auto": ("3dol",), "3dol": ("3dol",), "gcrnet": ("gcrnet",)}


@dataclass(frozen=True, eq=False)
class Proposal:
    """What a network or IVTCG says, before any physics fit."""

    balls: list[Ball] = field(default_factory=list)
    density: Volume | None = None
    fluence: Volume | None = None
    doubts: list[str] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise DataError(f"there is no method {method!r}; choose {', '.join(METHODS)}")


def warm_up(method: str = "auto", model: Path | None = None) -> None:
    """Pay for imports, weights and compiled kernels now, by solving a tiny problem."""
    labels = Volume.centred(np.ones((8, 8, 8), np.uint8), 1.0)
    boundary = find_boundary(labels)
    power = 1 / ((boundary.points_mm - 1) ** 2).sum(axis=1) ** 2
    light = Measurement(680.0, power, np.ones(len(boundary), bool), 0.2 * power)
    solve(Problem(labels, boundary, [light], {680.0: tissue_optics(680.0)}, from_camera=True), method, model)


def solve(problem: Problem, method: str = "auto", model: Path | None = None) -> Solution:
    """`model` is a user's network, which takes the place of the shipped ones.

    `auto` and `fit` answer with the physics fit. The others answer by themselves, and the fit only says how far to
    trust them.
    """
    check_method(method)
    # The matrices are small, and idle BLAS threads spin on the cores that the light kernels need.
    with threadpool_limits(1, "blas"):
        return _solve(problem, method, model)


def _solve(problem: Problem, method: str, model: Path | None) -> Solution:
    readings = take_readings(problem)
    if not readings.lit:
        return _without_sources(problem, method, readings)
    proposal = _propose(problem, readings, method, model)
    physics = PhysicsFit(problem, readings)
    alone = method not in ("auto", "fit")
    outcome = physics.under_diffusion(proposal.balls)
    if not outcome.fit.sources:
        return _without_sources(problem, method, readings)
    if not (alone or readings.fluorescent):
        outcome = physics.under_transport(outcome)

    shapes: Sequence[Shape] = outcome.fit.sources
    sources = [trust.describe(problem, outcome, shape) for shape in shapes]
    predicted, reasons = outcome.predicted, trust.coverage_doubts(readings.seen_share)
    if alone:
        fitted, shapes = sources, proposal.balls
        sources = [trust.checked_against(problem.labels, ball, fitted) for ball in proposal.balls]
        predicted = sum(map(outcome.model.light, [*shapes, *outcome.fit.backgrounds]), np.zeros_like(predicted))
        reasons += proposal.doubts + trust.disagreements(method, sources, fitted)
    reasons += trust.fit_doubts(outcome, sources) + _dark_bands(problem, readings)
    in_cells = source_in_cells(readings.grid, shapes)
    return Solution(
        method=method,
        verdict="unreliable" if reasons else "ok",
        reasons=reasons,
        sources=sorted(sources, key=lambda source: -source.power),
        density=(alone and proposal.density) or source_map(problem.labels, shapes),
        predicted=readings.on_skin(problem, predicted, in_cells),
        fluence=(alone and proposal.fluence) or fluence_map(problem, readings.bands[0], outcome.guess, in_cells),
        details=_details(problem, readings, outcome) | proposal.details,
    )


def _propose(problem: Problem, readings: Readings, method: str, model: Path | None) -> Proposal:
    if method == "ivtcg":
        balls, source = sparse_sources(readings)
        return Proposal(balls, readings.grid.resample(source / readings.grid.fill.voxel_mm3, problem.labels))
    if method == "fit" or (method == "auto" and readings.fluorescent):
        return Proposal()
    if readings.fluorescent:
        raise DataError(f"{method} is trained on luminescence; for fluorescence choose auto, fit or ivtcg")

    from recon.networks.files import load_model
    from recon.networks.inference import find_sources

    models = [load_model(name) for name in ([model] if model else NETWORKS[method])]
    if method not in ("auto", models[0].architecture):
        raise DataError(f"{model}: this is a {models[0].architecture} model, but the method asked for is {method}")
    found = find_sources(models, problem)
    return Proposal(
        balls=[
            Ball.at(centre, share * found.power) for centre, share in zip(found.centres_mm, found.shares, strict=True)
        ],
        density=found.density.with_array(found.density.array * np.float32(found.power)),
        fluence=found.fluence,
        doubts=found.out_of_range,
        details={
            "models": [each.summary() for each in models],
            "network_centres_mm": found.centres_mm.tolist(),
            "network_out_of_range": found.out_of_range,
        },
    )


def _without_sources(problem: Problem, method: str, readings: Readings) -> Solution:
    """Darkness means no source only if enough of the body was looked at."""
    doubts = trust.coverage_doubts(readings.seen_share)
    if not readings.bands and any(measurement.excitation for measurement in problem.measurements):
        doubts.append("no laser light came through the body, so fluorescence could not be measured")
    return Solution(
        method=method,
        verdict="unreliable" if doubts else "no-source",
        reasons=[*doubts, "the surface shows no light beyond noise and an even background"],
        sources=[],
        density=source_map(problem.labels, []),
        predicted=[np.zeros(len(problem.boundary)) for _ in problem.measurements],
        details={"surface_seen": readings.seen_share},
    )


def _dark_bands(problem: Problem, readings: Readings) -> list[str]:
    unused = {m.wavelength_nm for m in problem.measurements} - {band.wavelength_nm for band in readings.bands}
    return [
        f"there is no usable light at {wavelength_nm:g} nm, unlike the other bands" for wavelength_nm in sorted(unused)
    ]


def _optics_table(optics: Optics) -> dict[str, object]:
    return {
        tissue_name(label): {"mua": medium.mua_per_mm, "musp": medium.musp_per_mm} for label, medium in optics.items()
    }


def _details(problem: Problem, readings: Readings, outcome: Outcome) -> dict[str, object]:
    bands = outcome.model.bands
    return {
        "misfit": outcome.misfit,
        "model_error": outcome.fit.whitening.sizes.model_error,
        "organ_misfit": trust.organ_misfit(problem, outcome),
        "noise_factor": outcome.fit.whitening.sizes.noise_factor,
        "surface_seen": readings.seen_share,
        "optics": {f"{b.wavelength_nm:g}": _optics_table(o) for b, o in zip(bands, outcome.guess.optics, strict=True)},
    } | {part.name: part.power for part in outcome.fit.backgrounds}
