"""Conjugate gradients for a seven-point stencil with a unit diagonal, on a flat grid.

`couplings[axis][i]` joins cell `i` to cell `i + strides[axis]`, and enters the matrix with a minus sign. The outermost
layer of the grid is coupled to nothing.
"""

import numpy as np
from numba import njit, prange

from recon.accelerator import cuda_available

TOLERANCE = 1e-7
MAX_ITERATIONS = 3000
MIN_GPU_VALUES = 1_000_000
# A faint glow everywhere keeps far cells out of the slow, subnormal range of float32.
GLOW = 1e-13


def solve(couplings: np.ndarray, strides: tuple[int, int, int], sources: np.ndarray) -> np.ndarray:
    """One solution for each row of `sources`, on the GPU if there is one with room for them."""
    scale = np.abs(sources).max(axis=1, keepdims=True) + np.float32(1e-30)
    sources = sources / scale + np.float32(GLOW)
    if sources.size >= MIN_GPU_VALUES and cuda_available():
        import torch

        try:
            return solve_with_torch(couplings, strides, sources, "cuda") * scale
        except torch.OutOfMemoryError:
            torch.cuda.empty_cache()
    return solve_with_numba(couplings, strides[1], strides[2], sources) * scale


@njit(cache=True, fastmath=True)
def _apply(couplings: np.ndarray, row: int, plane: int, field: np.ndarray, out: np.ndarray) -> np.float32:
    """Writes the matrix times `field`, and returns their dot product. Slices keep the loop vectorisable."""
    end = len(field) - plane
    here, result = field[plane:end], out[plane:end]
    east, west, to_east, to_west = (
        field[plane + 1 :],
        field[plane - 1 :],
        couplings[0, plane:],
        couplings[0, plane - 1 :],
    )
    north, south = field[plane + row :], field[plane - row :]
    to_north, to_south = couplings[1, plane:], couplings[1, plane - row :]
    above, to_above, to_below = field[2 * plane :], couplings[2, plane:], couplings[2]
    dot = np.float32(0)
    for i in range(len(here)):
        value = here[i] - to_east[i] * east[i] - to_west[i] * west[i] - to_north[i] * north[i]
        value -= to_south[i] * south[i] + to_above[i] * above[i] + to_below[i] * field[i]
        result[i] = value
        dot += value * here[i]
    return dot


@njit(cache=True, fastmath=True)
def _solve_one(couplings: np.ndarray, row: int, plane: int, source: np.ndarray, field: np.ndarray) -> None:
    residual = source.copy()
    residual[:plane] = 0
    residual[-plane:] = 0
    direction, product = residual.copy(), np.zeros_like(source)
    norm = np.float32((residual * residual).sum())
    target = norm * TOLERANCE**2
    for _ in range(MAX_ITERATIONS):
        step = norm / _apply(couplings, row, plane, direction, product)
        new_norm = np.float32(0)
        for i in range(len(field)):
            residual[i] -= step * product[i]
            new_norm += residual[i] * residual[i]
        turn = new_norm / norm
        for i in range(len(field)):
            field[i] += step * direction[i]
            direction[i] = residual[i] + turn * direction[i]
        norm = new_norm
        if norm <= target:
            return


@njit(cache=True, parallel=True, nogil=True)
def solve_with_numba(couplings: np.ndarray, row: int, plane: int, sources: np.ndarray) -> np.ndarray:
    fields = np.empty(sources.shape, np.float32)
    for index in prange(len(sources)):
        fields[index] = 0
        _solve_one(couplings, row, plane, sources[index], fields[index])
    return fields


def solve_with_torch(
    couplings: np.ndarray, strides: tuple[int, int, int], sources: np.ndarray, device: str
) -> np.ndarray:
    import torch

    links = torch.from_numpy(couplings).to(device)
    residual = torch.tensor(sources, device=device)
    field, direction = torch.zeros_like(residual), residual.clone()
    norm = residual.square().sum(1, keepdim=True)
    target = norm * TOLERANCE**2
    for iteration in range(MAX_ITERATIONS):
        product = direction.clone()
        for link, stride in zip(links, strides, strict=True):
            product[:, :-stride].addcmul_(link[:-stride], direction[:, stride:], value=-1)
            product[:, stride:].addcmul_(link[:-stride], direction[:, :-stride], value=-1)
        step = norm / (direction * product).sum(1, keepdim=True).clamp_min(1e-37)
        field.addcmul_(step, direction)
        residual.addcmul_(step, product, value=-1)
        new_norm = residual.square().sum(1, keepdim=True)
        direction = torch.addcmul(residual, new_norm / norm.clamp_min(1e-37), direction)
        norm = new_norm
        # Asking makes the GPU wait, so ask seldom.
        if iteration % 8 == 7 and bool((norm <= target).all()):
            break
    return field.cpu().numpy()
