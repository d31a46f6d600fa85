"""Scores for each case, kept in the work folder as one JSON file for each method."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.networks import methods
from benchmarks.networks.cases import CYLINDER_CELL_MM, Case, body, paper_grid, read_cases
from benchmarks.networks.entries import HALF_SIZE, Entry
from benchmarks.networks.methods import Method, Reply
from recon.light.grid import lay_cells
from recon.networks.files import SHIPPED, load_model
from recon.solvers.problem import Problem
from recon.training.evaluation import Scores, field_scores, location_scores, map_scores
from recon.training.targets import Target
from recon.training.trainer import MODEL_FILE
from recon.volume import Volume

LEVEL = 0.5
WRONG_BY = ((1.25, 1.25), (0.75, 0.75), (1.25, 0.75), (0.75, 1.25))


def score_reference(work: Path, name: str) -> None:
    """With exact optics, and with every μa and every μs′ off by 25 %, in each of the four ways."""
    path = _path(work, "reference", "all", name)
    if path.exists():
        return
    rows = defaultdict(list)
    for case in read_cases(work, "reference", name):
        exact = case.problem(work)
        for optics, problem in [("exact", exact), *(("wrong", _misjudged(exact, *way)) for way in WRONG_BY)]:
            for title, reply in (methods.shipped_and_peaks(problem) | {"IVTCG": methods.ivtcg(problem)}).items():
                rows[title].append(_located(case, reply) | {"body": name, "optics": optics})
    _write(path, [{"title": title, "cases": cases} for title, cases in rows.items()])


def score_untuned(work: Path, name: str) -> None:
    path = _path(work, "paper", "untuned", name)
    if path.exists():
        return
    which = int(name == "cylinder")
    ways = {methods.SHIPPED_TITLES[which]: methods.networks([load_model(SHIPPED[which])]), "IVTCG": methods.ivtcg}
    _write(path, [{"title": title, "cases": _on_paper_setup(work, method, name)} for title, method in ways.items()])


def score_entry(work: Path, entry: Entry, name: str) -> None:
    path = _path(work, "paper", entry.title, name)
    if path.exists():
        return
    model = load_model(entry.folder(work) / MODEL_FILE)
    ways = {entry.title: methods.networks([model])}
    if entry.design == HALF_SIZE:
        ways["… with the diffusion equation for the Laplacian"] = methods.with_diffusion_equation(model)
    training = {"bodies": entry.bodies} | {
        key: model.recipe[-1][key] for key in ("minutes", "steps", "batch", "device")
    }
    scored = {title: _on_paper_setup(work, method, name) for title, method in ways.items()}
    _write(path, [{"title": title, "training": training, "cases": cases} for title, cases in scored.items()])


def _path(work: Path, kind: str, title: str, name: str) -> Path:
    return work / "scores" / f"{kind}-{''.join(filter(str.isalnum, title))}-{name}.json"


def _write(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def _misjudged(problem: Problem, mua: float, musp: float) -> Problem:
    [(wavelength_nm, optics)] = problem.optics.items()
    wrong = {k: replace(m, mua_per_mm=m.mua_per_mm * mua, musp_per_mm=m.musp_per_mm * musp) for k, m in optics.items()}
    return replace(problem, optics={wavelength_nm: wrong}, exact_optics=False)


def _located(case: Case, reply: Reply) -> Scores:
    return location_scores(np.array([target.centre_mm for target in case.targets]), reply.centres_mm, reply.powers)


def _on_paper_setup(work: Path, method: Method, name: str) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for case in read_cases(work, "paper", name):
        reply = method(case.problem(work))
        shapes = (_on_nodes if case.body == "cylinder" else _on_paper_grid)(work, case, reply)
        rows.append({**_located(case, reply), **shapes, "body": case.body, "wavelength_nm": case.wavelength_nm})
    return rows


def _balls(reply: Reply) -> list[Target] | None:
    return None if reply.radii_mm is None else list(map(Target, reply.centres_mm, reply.radii_mm))


def _sampled(volume: Volume | None, points_mm: np.ndarray) -> np.ndarray:
    assert volume is not None
    return ndimage.map_coordinates(volume.array, volume.to_index(points_mm)[:, ::-1].T, order=1)


def _on_nodes(work: Path, case: Case, reply: Reply) -> Scores:
    """A source is spread over the nodes around it, as a finite element method spreads it."""
    grid = lay_cells(*body(work, case.body), CYLINDER_CELL_MM)

    def spread(targets: list[Target]) -> np.ndarray:
        shares = np.array([grid.source_at(target.emitter().points_mm) for target in targets])
        return (shares / shares.max(axis=1, keepdims=True).clip(1e-9)).max(axis=0)

    balls = _balls(reply)
    return map_scores(spread(case.targets), spread(balls) if balls else _sampled(reply.source, grid.centres_mm), LEVEL)


@cache
def _paper_points_mm(work: Path, name: str) -> np.ndarray:
    grid = paper_grid(body(work, name)[0])
    return np.asfortranarray(grid.to_mm(np.argwhere(grid.array == 0)[:, ::-1]))


def _on_paper_grid(work: Path, case: Case, reply: Reply) -> Scores:
    labels, _ = body(work, case.body)
    points_mm = _paper_points_mm(work, case.body)

    def mask(targets: list[Target]) -> np.ndarray:
        return np.any([target.contains(points_mm) for target in targets], axis=0).astype(float)

    balls = _balls(reply)
    scores = map_scores(mask(case.targets), mask(balls) if balls else _sampled(reply.source, points_mm), LEVEL)
    if reply.fluence:
        scores |= field_scores(_sampled(labels.with_array(case.fluence), points_mm), _sampled(reply.fluence, points_mm))
    return scores
