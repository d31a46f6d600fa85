"""The outline, the body cavity, and the spine, ribs and sternum."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from recon.bodies.mouse.canvas import Canvas, Loft, Patch, mirrored
from recon.tissues import Tissue

OUTLINE = Loft(
    [
        (0, 0.7, -1.0, -2.4),
        (1.5, 2.1, 0.7, -3.6),
        (5, 3.7, 3.0, -4.8),
        (9, 5.4, 5.2, -5.7),
        (13, 7.0, 6.8, -6.3),
        (18, 7.7, 7.5, -6.9),
        (23, 8.0, 7.1, -7.6),
        (27, 8.8, 6.7, -8.2),
        (32, 10.2, 7.0, -8.6),
        (38, 10.6, 8.0, -9.0),
        (44, 11.4, 9.4, -9.3),
        (50, 12.6, 10.2, -9.5),
        (57, 13.3, 10.2, -9.6),
        (64, 13.3, 9.4, -9.4),
        (71, 12.6, 8.0, -9.0),
        (78, 10.4, 6.2, -8.2),
        (84, 6.6, 4.2, -6.2),
        (88, 2.4, 2.6, -2.2),
        (94, 1.7, 1.6, -1.8),
    ],
    squareness=2.2,
)

CAVITY = Loft(
    [
        (29.5, 2.0, -0.6, -4.0),
        (31, 3.3, 0.6, -5.0),
        (34, 5.5, 2.8, -6.5),
        (38, 7.5, 5.0, -7.6),
        (42, 9.1, 6.8, -8.1),
        (46, 10.4, 7.8, -8.4),
        (50, 11.4, 8.1, -8.6),
        (57, 12.1, 7.6, -8.6),
        (64, 11.6, 6.0, -8.4),
        (71, 9.0, 3.4, -7.8),
        (77, 4.0, 1.0, -6.0),
    ],
    squareness=2.2,
)

SPINAL_CANAL_Y = PchipInterpolator(
    [22, 27, 30, 33, 38, 44, 50, 57, 64, 71, 78, 88, 94],
    [2.0, 1.2, 1.3, 2.5, 5.0, 7.0, 7.8, 7.6, 6.6, 5.3, 3.7, 0.7, 0.4],
)

# Where each vertebra starts: 7 cervical, 13 thoracic, 6 lumbar, 4 sacral and the first of the tail.
THORACIC_MM = 30.0 + np.cumsum(np.r_[0, np.linspace(1.15, 1.9, 12)])
VERTEBRAE_MM = np.r_[np.linspace(23.3, 29.1, 7), THORACIC_MM, np.linspace(50.5, 66, 6), np.arange(69.0, 97.0, 2.6)]
DISC_MM = 0.3
STERNUM_MM = (30.0, 43.5)
RIB_RADIUS_MM = 0.3


def draw_outline(canvas: Canvas) -> None:
    patch = canvas.between(*OUTLINE.span_mm)
    patch.paint(Tissue.MUSCLE, OUTLINE.holds(patch))


def in_cavity(patch: Patch, inset_mm: float) -> np.ndarray:
    """Inside the body wall, and clear of the spine and the muscles along it."""
    half_width = np.interp(patch.s, [42, 50, 60], [1.5, 2.6, 4.0])
    depth = np.interp(patch.s, [42, 50, 60], [2.4, 3.2, 3.9])
    by_spine = (patch.x / half_width) ** 2 < 1 - (np.minimum(patch.y - SPINAL_CANAL_Y(patch.s), 0) / depth) ** 2
    return CAVITY.holds(patch, inset_mm) & ~by_spine


def draw_spine(canvas: Canvas) -> None:
    patch = canvas.patch((-3, -3, VERTEBRAE_MM[0]), (3, 11, OUTLINE.span_mm[1]))
    x, y, s = patch.x, patch.y - SPINAL_CANAL_Y(patch.s), patch.s
    canal = np.interp(s, [23, 30, 36, 55, 70, 80], [1.35, 1.2, 0.9, 1.0, 0.6, 0.01])
    centrum = np.interp(s, [23, 36, 55, 70, 94], [0.65, 0.75, 1.05, 1.0, 0.85])
    from_canal = np.hypot(x / 1.2, y)
    arch = from_canal < canal + 0.4
    body = np.hypot(x / 1.15, y + canal + 0.7 * centrum) < centrum
    to_next_mm = VERTEBRAE_MM[np.searchsorted(VERTEBRAE_MM, s, side="right")] - s
    process = (np.abs(x) < 0.25) & (y > 0) & (y < canal + 1.0) & (to_next_mm < 1.0) & (s > 30) & (s < 80)
    patch.paint_in_body(Tissue.BONE, (arch | body | process) & (from_canal > canal) & (to_next_mm > DISC_MM))


def draw_ribs(canvas: Canvas) -> None:
    """Seven pairs reach the sternum; the six behind them sweep back and end ever shorter."""
    along = np.linspace(0, 1, 9)
    joints_mm = np.linspace(STERNUM_MM[0] + 0.3, STERNUM_MM[1] - 3.0, 7)
    for number, root_mm in enumerate(THORACIC_MM + 0.3):
        reach_rad = np.radians(np.interp(number, [6, 7, 12], [176, 150, 75]))
        angle_rad = 0.15 + along * (reach_rad - 0.15)
        s = root_mm + np.interp(number, [0, 6, 12], [0.6, 4.2, 4.6]) * np.sin(np.minimum(0.75 * angle_rad, np.pi / 2))
        if number < len(joints_mm):
            s += (joints_mm[number] - s[-1]) * along**4
        for rib in mirrored(CAVITY.surface(s, angle_rad)):
            canvas.rod(Tissue.BONE, rib, RIB_RADIUS_MM)
    s = np.linspace(*STERNUM_MM, 6)
    canvas.rod(Tissue.BONE, CAVITY.surface(s, np.full_like(s, np.pi)), 0.5)
