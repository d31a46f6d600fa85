"""Optical properties of tissues by wavelength. Sources and their status are in `tables/README.md`."""

import csv
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from calibration.errors import DataError
from recon.tissues import Tissue, tissue_name

WAVELENGTH_RANGE_NM = (450.0, 950.0)
HAEMOGLOBIN_MOL_PER_L = 150 / 64500


@dataclass(frozen=True)
class Medium:
    mua_per_mm: float
    musp_per_mm: float
    refractive_index: float = 1.37


Optics = Mapping[int, Medium]
"""The medium of each tissue label, at one wavelength."""

# A starting guess only: no measured value could be confirmed, so the fit is given a wide prior on it.
POLYOXYMETHYLENE = Medium(mua_per_mm=0.00029, musp_per_mm=1.08, refractive_index=1.48)


@cache
def read_table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((files("recon.light") / "tables" / f"{name}.csv").read_text("utf-8").splitlines()))


def _spectrum(table: str, column: str, wavelength_nm: float) -> float:
    rows = read_table(table)
    return float(np.interp(wavelength_nm, [float(r["wavelength_nm"]) for r in rows], [float(r[column]) for r in rows]))


@cache
def tissue_medium(label: int, wavelength_nm: float) -> Medium:
    """Alexandrakis et al., Phys. Med. Biol. 50, 4225 (2005), with oxygenation as the share of HbO2."""
    low_nm, high_nm = WAVELENGTH_RANGE_NM
    if not low_nm <= wavelength_nm <= high_nm:
        raise DataError(f"tissue optics are known from {low_nm:g} to {high_nm:g} nm, not at {wavelength_nm:g} nm")
    if label == Tissue.POLYOXYMETHYLENE:
        return POLYOXYMETHYLENE
    row = next((row for row in read_table("tissues") if row["tissue"] == tissue_name(label)), None)
    if row is None:
        raise DataError(f"there are no built-in optics for label {label}; tissues are 1 to {len(Tissue) - 1}")
    oxygenation = float(row["oxygenation"])
    extinction = oxygenation * _spectrum("haemoglobin", "hbo2_per_cm_per_molar", wavelength_nm)
    extinction += (1 - oxygenation) * _spectrum("haemoglobin", "hb_per_cm_per_molar", wavelength_nm)
    blood_per_mm = math.log(10) * extinction * HAEMOGLOBIN_MOL_PER_L / 10
    water_per_mm = _spectrum("water", "mua_per_mm", wavelength_nm)
    return Medium(
        mua_per_mm=float(row["blood_fraction"]) * blood_per_mm + float(row["water_fraction"]) * water_per_mm,
        musp_per_mm=float(row["a"]) * wavelength_nm ** -float(row["b"]),
    )


def tissue_optics(wavelength_nm: float, labels: Iterable[int] = Tissue) -> dict[int, Medium]:
    return {int(label): tissue_medium(int(label), wavelength_nm) for label in labels if label != Tissue.AIR}
