"""What a phantom is made of."""

from calibration.errors import DataError
from recon.anatomy.survey import Survey
from recon.bodies import ATTENUATION_PER_MM
from recon.tissues import Tissue

OTHER_NAMES = {
    "fat": Tissue.ADIPOSE,
    **dict.fromkeys(("pom", "acetal", "delrin", "polyformaldehyde"), Tissue.POLYOXYMETHYLENE),
}
TOLD_APART_BY_CT = (Tissue.ADIPOSE, Tissue.MUSCLE, Tissue.POLYOXYMETHYLENE)


def material_named(name: str) -> Tissue:
    known = {tissue.name.lower(): tissue for tissue in Tissue if tissue != Tissue.AIR} | OTHER_NAMES
    if (material := known.get(name.strip().lower())) is None:
        raise DataError(f"unknown material {name!r}; choose from {', '.join(sorted(known))}")
    return material


def likeliest_material(found: Survey) -> Tissue | None:
    """Only a grey scale in attenuation per mm says anything of the material."""
    nearest = min(TOLD_APART_BY_CT, key=lambda tissue: abs(ATTENUATION_PER_MM[tissue] - found.bulk))
    expected = ATTENUATION_PER_MM[nearest]
    return nearest if max(abs(found.air), abs(found.bulk - expected)) < 0.15 * expected else None
