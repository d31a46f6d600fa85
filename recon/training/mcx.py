"""Light from MCX (Fang and Boas, Opt. Express 17, 20178), through the optional pmcxcl.

It shares no code with our own solvers, so it is what they are tested on. It needs an OpenCL driver: a GPU's, or
Debian's `pocl-opencl-icd`.
"""

import ctypes
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from types import ModuleType

import numpy as np
from scipy import ndimage

from calibration.errors import DataError
from recon.light.boundary import Boundary
from recon.light.optics import Optics
from recon.light.sources import Beam, Emitter
from recon.volume import Volume

AIR_MARGIN = 2
# Only the reduced scattering matters a few steps from a source, and g = 0.5 takes a fifth of the steps of g = 0.9.
ANISOTROPY = 0.5
LONGER_THAN_ANY_PATH_S = 5e-8
FACES = ndimage.generate_binary_structure(3, 1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class McxLight:
    """Per unit of power emitted."""

    exitance: np.ndarray  # the share that leaves through each row of the boundary
    fluence: Volume  # in 1/mm², on the labels' grid


def simulate_mcx(
    labels: Volume,
    boundary: Boundary,
    optics: Optics,
    source: Emitter | Beam,
    photons: int,
    seed: int = 0,
    emission: np.ndarray | None = None,
) -> McxLight:
    """`emission` gives an emitter's points unequal strengths, as those of a fluorophore under a laser have."""
    voxel_mm = float(labels.spacing_mm[0])
    if not np.allclose(labels.spacing_mm, voxel_mm, rtol=1e-3):
        raise DataError(f"MCX needs cubic voxels, and these are {labels.spacing_mm.tolist()} mm")
    padded = np.pad(labels.array, AIR_MARGIN).astype(np.uint8)
    launch = _beam(labels, source) if isinstance(source, Beam) else _cloud(labels, source, emission, seed)
    with _silenced():
        answer = _pmcxcl().run(
            vol=np.asfortranarray(padded.T),
            prop=_media(optics, int(padded.max())),
            unitinmm=voxel_mm,
            nphoton=photons,
            seed=seed + 1,
            tstart=0,
            tend=LONGER_THAN_ANY_PATH_S,
            tstep=LONGER_THAN_ANY_PATH_S,
            outputtype="fluence",
            issrcfrom0=1,
            isreflect=1,
            issaveref=1,
            issavedet=0,
            **launch,
            **_threads(),
        )
    inside = (slice(AIR_MARGIN, -AIR_MARGIN),) * 3
    exitance = _back_into_tissue(answer["dref"][..., 0].T * voxel_mm**2, padded > 0)[inside]
    fluence = np.where(padded > 0, answer["flux"][..., 0].T, 0)[inside]
    return McxLight(exitance.ravel()[boundary.voxels], labels.with_array(fluence.astype(np.float32)))


def _media(optics: Optics, last_label: int) -> list[list[float]]:
    rows = [[0.0, 0.0, 1.0, 1.0] for _ in range(last_label + 1)]
    for label, medium in optics.items():
        if 0 < label <= last_label:
            rows[label] = [
                medium.mua_per_mm,
                medium.musp_per_mm / (1 - ANISOTROPY),
                ANISOTROPY,
                medium.refractive_index,
            ]
    return rows


def _grid_position(labels: Volume, points_mm: np.ndarray) -> np.ndarray:
    return labels.to_index(points_mm) + AIR_MARGIN + 0.5


def _cloud(labels: Volume, emitter: Emitter, emission: np.ndarray | None, seed: int) -> dict[str, object]:
    """Isotropic points, because the `pattern3d` source is displaced in pmcxcl 0.7.5."""
    points_mm = emitter.points_mm
    if emission is not None:
        points_mm = np.random.default_rng(seed).choice(points_mm, 2048, p=emission / emission.sum())
    return {
        "srctype": "isotropic",
        "srcpos": np.column_stack([_grid_position(labels, points_mm), np.ones(len(points_mm))]),
        "srcdir": np.tile([0.0, 0.0, 1.0, 0.0], (len(points_mm), 1)),
    }


def _beam(labels: Volume, beam: Beam) -> dict[str, object]:
    direction = np.linalg.inv(labels.direction) @ beam.direction
    return {
        "srctype": "disk",
        "srcpos": _grid_position(labels, beam.start_mm).tolist(),
        "srcdir": (direction / np.linalg.norm(direction)).tolist(),
        "srcparam1": [beam.radius_mm / float(labels.spacing_mm[0]), 0, 0, 0],
    }


def _back_into_tissue(escaped: np.ndarray, body: np.ndarray) -> np.ndarray:
    """MCX scores light in the air voxel that it enters; the tissue voxels touching that one get equal shares."""
    touching = ndimage.convolve(body.astype(np.float32), FACES, mode="constant")
    share = np.where(body, 0, escaped / np.maximum(touching, 1))
    return ndimage.convolve(share, FACES, mode="constant") * body


@cache
def _pmcxcl() -> ModuleType:
    # The wheel's own C++ runtime is too old for the OpenCL drivers that it loads, so the system's must come first.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    try:
        import pmcxcl
    except ImportError as error:
        raise DataError("simulating with MCX needs pmcxcl: pip install 'omt-station[mcx]'") from error
    return pmcxcl


@cache
def _threads() -> dict[str, int]:
    try:
        device = _pmcxcl().gpuinfo()[0]
    except (RuntimeError, IndexError) as error:
        raise DataError("MCX found no OpenCL driver: install your GPU's, or pocl-opencl-icd for the CPU") from error
    # On a CPU, MCX's own choice of threads is many times slower than one.
    return {"nthread": 1, "nblocksize": 1, "autopilot": 0} if device["name"].startswith(("pthread", "cpu")) else {}


@contextmanager
def _silenced() -> Iterator[None]:
    """MCX prints its banner both from Python and from C."""
    sys.stdout.flush()
    kept = os.dup(1)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)
