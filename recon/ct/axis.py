"""Find the rotation axis in the views, and name a geometry that they contradict.

A turn measures a line twice: the ray at fan angle γ and stage angle t comes back, reversed, at -γ and t + 180° + 2γ.
The two agree only if the axis, the roll and the direction of turn are right.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numba
import numpy as np

from calibration.ct.geometry import MAX_TILT_DEG, ConeBeamGeometry
from calibration.errors import DataError
from recon.ct.survey import Survey
from recon.ct.weights import Turn, shortest_deg

# A mismatch is 0 where opposite rays agree, and 1 where they are unrelated.
CLEAR_MATCH = 0.5
# Another geometry must cut the mismatch to this part to be believed over the stated one.
DECISIVE = 0.75
TOLERANCE_PIXELS = 1.0
PAIRED_VIEWS = 30
SEARCH_VIEWS = 12
MAX_ROLL_ERROR_DEG = 5.0
ROLL_ROUNDS = 8
SETTLED_PIXELS = 0.02


def find_axis(take_survey: Callable[[float], Survey], geometry: ConeBeamGeometry) -> ConeBeamGeometry:
    """The geometry with the horizontal offset that the views show, and their roll if that is clearly another.

    `take_survey(roll_deg)` is asked again for a new roll, because a survey's bands pull the estimate to their own.
    """
    for attempt in range(ROLL_ROUNDS):
        roll_deg = geometry.detector_roll_deg
        geometry = _fit_axis(take_survey(roll_deg), geometry, keep_roll=attempt == 0)
        if abs(np.radians(geometry.detector_roll_deg - roll_deg)) * geometry.detector_rows / 2 < SETTLED_PIXELS:
            break
    return geometry


def _fit_axis(survey: Survey, geometry: ConeBeamGeometry, keep_roll: bool) -> ConeBeamGeometry:
    rays = _OppositeRays(survey, geometry)
    column, roll_deg = rays.best_line(rays.search(), keep_roll)
    if rays.mismatch(column, roll_deg) > 0.85:
        _check_angles(survey)
        raise DataError(
            "the rotation axis cannot be found: no position makes opposite views agree. The views must span over "
            "180°, with the right angles, and show an object with edges"
        )
    rolled = replace(geometry, detector_roll_deg=roll_deg)
    shift_mm = (column - _stated_column(survey, rolled)) * float(rolled.pixel_to_ray()[0, 0])
    return replace(rolled, detector_offset_x_mm=geometry.detector_offset_x_mm - shift_mm)


def check_geometry(survey: Survey, geometry: ConeBeamGeometry) -> None:
    """Raises DataError, with the field to mend, where the views clearly fit another geometry."""
    _check_angles(survey)
    rays = _OppositeRays(survey, geometry)
    stated_column, stated_roll_deg = _stated_column(survey, geometry), geometry.detector_roll_deg
    stated = rays.mismatch(stated_column, stated_roll_deg)
    column, roll_deg = rays.best_line(stated_column if stated < CLEAR_MATCH / 2 else rays.search())
    best, backwards = rays.mismatch(column, roll_deg), rays.mismatch(column, roll_deg, direction=-1)
    if backwards < min(CLEAR_MATCH, DECISIVE * best):
        raise DataError(
            "the object turns the other way in the images (or they are mirrored): change the sign of angle_step_deg"
        )
    if best > min(CLEAR_MATCH, DECISIVE * stated):
        return
    if abs(column - stated_column) > TOLERANCE_PIXELS:
        offset_mm = geometry.detector_offset_x_mm - (column - stated_column) * geometry.pixel_mm
        raise DataError(
            f"the images have the rotation axis at column {column:.1f}, but detector_offset_x_mm puts it at "
            f"{stated_column:.1f}: set it to {offset_mm:.3g}, or use --auto-centre"
        )
    if abs(np.radians(roll_deg - stated_roll_deg)) * geometry.detector_rows / 2 > TOLERANCE_PIXELS:
        raise DataError(
            f"the rotation axis leans otherwise in the images than a detector_roll_deg of {stated_roll_deg:g} says: "
            "--auto-centre finds the roll"
        )


def _stated_column(survey: Survey, geometry: ConeBeamGeometry) -> float:
    lean_mm = survey.lift_mm * float(geometry.lift_direction[0])
    return geometry.axis_column + lean_mm * geometry.magnification / geometry.pixel_mm


def _check_angles(survey: Survey) -> None:
    """A turn closes where the angles say that it does."""
    views, angles_deg = survey.sinograms.swapaxes(0, 1), survey.angles_deg
    if len(views) < 24:
        return
    views = np.diff(views[..., ::2], axis=-1)
    travel_deg = np.cumsum(np.abs(shortest_deg(np.diff(angles_deg, prepend=angles_deg[0]))))
    step_deg = float(np.diff(travel_deg).max())
    if step_deg > 15:
        return
    neighbours = float((np.diff(views, axis=0) ** 2).mean(axis=(1, 2)).max())
    from_first = ((views - views[0]) ** 2).mean(axis=(1, 2))
    closing = int(np.argmin(np.abs(travel_deg - 360)))
    advice = "check angle_step_deg and the order of the images"
    if abs(travel_deg[closing] - 360) < 1.5 * step_deg:
        if from_first[closing] > max(4 * neighbours, 0.5 * float(np.median(from_first))):
            raise DataError(f"the view after a full turn is unlike the first one: {advice}, or did the object move?")
    # A symmetric object also comes back after half a turn, so that is no evidence.
    elif (
        travel_deg[-1] < 330
        and abs(travel_deg[-1] - 180) > 30
        and 4 * from_first[-1] < 6 * neighbours < np.median(from_first)
    ):
        raise DataError(f"the images go right round, but the angles span {travel_deg[-1]:.0f}°: {advice}")


class _OppositeRays:
    def __init__(self, survey: Survey, geometry: ConeBeamGeometry) -> None:
        self._geometry = geometry
        order = np.argsort(survey.angles_deg % 360)
        # Smoothing keeps interpolation from favouring half-pixel positions, where it averages noise away.
        padded = np.pad(survey.sinograms[:, order], ((0, 0), (0, 0), (2, 2)), mode="edge")
        smooth = sum(
            weight * padded[..., k : k + geometry.detector_columns] for k, weight in enumerate((1, 4, 6, 4, 1))
        )
        self._sinograms = np.ascontiguousarray(smooth, dtype=np.float32)
        self._angles_deg = survey.angles_deg[order] % 360
        # The fractional index of the view at every tenth of a degree; NaN in the holes of a short scan.
        tenths_deg = np.arange(3600) / 10
        wrapped_deg = np.concatenate([self._angles_deg - 360, self._angles_deg, self._angles_deg + 360])
        self._view_at = np.interp(tenths_deg, wrapped_deg, np.arange(len(wrapped_deg)))
        self._view_at[Turn(self._angles_deg).clearance_deg(tenths_deg) < 0] = np.nan
        self._heights = (geometry.detector_rows - 1) / 2 - survey.band_rows
        # Few of a short scan's views have opposites, so all are tried.
        self._stride = 0 if survey.is_full_turn else 1

    def mismatch(self, column: float, roll_deg: float, direction: int = 1, views: int = PAIRED_VIEWS) -> float:
        centres = column + self._heights * np.tan(np.radians(roll_deg))
        per_pixel = direction * self._geometry.pixel_mm / self._geometry.source_to_detector_mm
        half = self._geometry.detector_columns // 2
        fan_deg = np.degrees(np.arctan(per_pixel * (np.arange(-half, half) + 0.5)))
        stride = self._stride or max(1, len(self._angles_deg) // views)
        return float(_mismatch(self._sinograms, self._angles_deg, self._view_at, centres, fan_deg, stride))

    def search(self) -> float:
        """The best column anywhere but at the very sides."""
        columns = self._geometry.detector_columns
        candidates = np.arange(0.05 * columns, 0.95 * columns, 1.5)
        scores = [self.mismatch(each, self._geometry.detector_roll_deg, views=SEARCH_VIEWS) for each in candidates]
        return float(candidates[np.argmin(scores)])

    def best_line(self, near_column: float, keep_roll: bool = True) -> tuple[float, float]:
        """The axis's column at the middle row, and its roll. `keep_roll`: the stated one, unless it is clearly wrong."""
        stated_deg = self._geometry.detector_roll_deg
        plain = _descend(lambda column: self.mismatch(column, stated_deg), near_column, 1.0)
        # Turn about the height where the object is, so that column and roll can be found one after the other.
        detail = (np.diff(self._sinograms) ** 2).sum(axis=(1, 2)) + 1e-12
        pivot = float(np.average(self._heights, weights=detail))
        step_deg = np.degrees(2 / self._geometry.detector_rows)

        def line(through: float, roll_deg: float) -> tuple[float, float]:
            return float(through - pivot * (np.tan(np.radians(roll_deg)) - np.tan(np.radians(stated_deg)))), roll_deg

        roll_deg = _descend(lambda roll_deg: self.mismatch(*line(plain, roll_deg)), stated_deg, step_deg)
        believable = abs(roll_deg - stated_deg) < MAX_ROLL_ERROR_DEG and abs(roll_deg) < MAX_TILT_DEG
        clearly = self.mismatch(*line(plain, roll_deg)) < DECISIVE * self.mismatch(plain, stated_deg)
        if not believable or (keep_roll and not clearly):
            return plain, stated_deg
        through = _descend(lambda column: self.mismatch(*line(column, roll_deg)), plain, 0.5)
        return line(through, _descend(lambda each: self.mismatch(*line(through, each)), roll_deg, step_deg / 2))


def _descend(cost: Callable[[float], float], start: float, step: float) -> float:
    """Walk downhill, then take the vertex of a parabola, twice over."""
    for size in (step, step / 2):
        left, middle, right = cost(start - size), cost(start), cost(start + size)
        for _ in range(64):
            if middle <= min(left, right):
                break
            if left < right:
                start -= size
                left, middle, right = cost(start - size), left, middle
            else:
                start += size
                left, middle, right = middle, right, cost(start + size)
        if middle < min(left, right):
            start += size * (left - right) / (2 * (left - 2 * middle + right))
    return float(start)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _mismatch(
    sinograms: np.ndarray,
    angles_deg: np.ndarray,
    view_at: np.ndarray,
    centres: np.ndarray,
    fan_deg: np.ndarray,
    stride: int,
) -> float:
    """Σ(a - b)² / Σ(a² + b²) over opposite rays, taken on slopes across the panel, which shading hardly affects."""
    bands, views, columns = sinograms.shape
    unlike, total = 1e-6, 1e-6
    half = len(fan_deg) // 2
    before, after, part = np.empty(2 * half, np.uintp), np.empty(2 * half, np.uintp), np.empty(2 * half)
    for view in range(0, views, stride):
        for ray in range(2 * half):
            opposite = view_at[int((angles_deg[view] + 540 + 2 * fan_deg[ray]) * 10 + 0.5) % 3600]
            whole = 0 if np.isnan(opposite) else int(opposite)
            before[ray], after[ray], part[ray] = whole % views, (whole + 1) % views, opposite - whole
        for band in range(bands):
            reach = min(int(min(centres[band], columns - 1 - centres[band]) - 0.51), half)
            middle, beyond = int(centres[band] + 0.5), (centres[band] + 0.5) % 1
            last_own, last_other = np.nan, np.nan
            for step in range(-reach, reach):
                ray, near, far = np.uintp(half + step), middle + step, middle - step - 1
                own = _between_columns(sinograms, band, view, near, beyond)
                other = _between_columns(sinograms, band, before[ray], far, beyond)
                other += part[ray] * (_between_columns(sinograms, band, after[ray], far, beyond) - other)
                if not np.isnan(other + last_other):
                    unlike += (own - last_own - other + last_other) ** 2
                    total += (own - last_own) ** 2 + (other - last_other) ** 2
                last_own, last_other = own, other
    return unlike / total


@numba.njit(inline="always")
def _between_columns(sinograms: np.ndarray, band: int, view: int, column: int, beyond: float) -> float:
    left = sinograms[band, view, np.uintp(column)]
    return left + beyond * (sinograms[band, view, np.uintp(column + 1)] - left)
