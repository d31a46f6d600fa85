"""How a network is trained."""

import math
from dataclasses import dataclass

from calibration.errors import DataError

WARM_UP_STEPS = 40
LIMITS = {
    "steps": (1, 10**9),
    "minutes": (0.001, 10**6),
    "batch": (1, 4096),
    "learning_rate": (1e-7, 1.0),
    "seed": (0, 2**63),
    "repeats": (1, 1000),
    "bodies_per_round": (1, 1024),
    "window": (8, 128),
}


@dataclass(frozen=True)
class Recipe:
    """Training ends after `steps` or `minutes`, whichever comes first."""

    steps: int | None = None
    minutes: float | None = None
    batch: int = 8
    learning_rate: float = 2e-3
    seed: int = 0
    repeats: int = 3  # how often each case is shown
    bodies_per_round: int = 24  # each gives a batch's worth of cases, which are then shuffled together
    window: int = 28  # side of the cube of cells that 3DOL is shown; GCR-Net sees at most an eighth as many nodes

    def __post_init__(self) -> None:
        if self.steps is None and self.minutes is None:
            raise DataError("say how long to train, in steps or in minutes")
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise DataError(f"{name} must lie from {low:g} to {high:g}, not {value}")

    def share_done(self, steps: int, seconds: float) -> float:
        return max(steps / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf))

    def rate_factor(self, steps: int, share_done: float) -> float:
        """A short rise, a plateau, and a straight fall to nothing."""
        rise = (steps + 1) / min(WARM_UP_STEPS, (self.steps or math.inf) / 4)
        return min(1.0, rise, (1.001 - share_done) / 0.7)
