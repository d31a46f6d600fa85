import pytest

from calibration.errors import DataError
from recon.light.optics import tissue_medium
from recon.tissues import Tissue


@pytest.mark.parametrize(("tissue", "mua", "musp"), [(Tissue.MUSCLE, 0.0266, 0.4115), (Tissue.LIVER, 0.1305, 0.6676)])
def test_published_values_at_680_nm(tissue, mua, musp):
    medium = tissue_medium(tissue, 680)
    assert (medium.mua_per_mm, medium.musp_per_mm) == pytest.approx((mua, musp), rel=2e-3)


@pytest.mark.parametrize(("label", "wavelength_nm", "cause"), [(1, 400, "400 nm"), (42, 680, "label 42")])
def test_what_the_tables_lack_is_refused(label, wavelength_nm, cause):
    with pytest.raises(DataError, match=cause):
        tissue_medium(label, wavelength_nm)
