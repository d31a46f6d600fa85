"""The Cerenkov light of beta emitters in tissue."""

from dataclasses import dataclass

from calibration.errors import DataError
from recon.light.optics import read_table

TABULATED_RANGE_NM = (400.0, 800.0)
YIELD_UNCERTAINTY = 0.3


@dataclass(frozen=True)
class Isotope:
    name: str
    half_life_s: float
    photons_per_decay: float  # over `TABULATED_RANGE_NM`, at a refractive index of 1.37


def isotope_named(name: str) -> Isotope:
    """F-18, 18F and f18 are one isotope."""
    table = read_table("cerenkov")
    for row in table:
        if _spelling(row["isotope"]) == _spelling(name):
            return Isotope(row["isotope"], 60 * float(row["half_life_min"]), float(row["yield_n137"]))
    raise DataError(f"isotope: {name} is not one of {', '.join(row['isotope'] for row in table)}")


def _spelling(name: str) -> tuple[str, str]:
    return "".join(filter(str.isalpha, name)).lower(), "".join(filter(str.isdigit, name))


def band_share(low_nm: float, high_nm: float) -> float:
    """Of the tabulated yield. Photons per nm fall as 1/λ²."""
    return (1 / low_nm - 1 / high_nm) / (1 / TABULATED_RANGE_NM[0] - 1 / TABULATED_RANGE_NM[1])
