import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from recon.bodies import (
    REGIONS,
    attenuation_on_holder,
    cube_phantom,
    cylinder_optics,
    cylinder_phantom,
    procedural_mouse,
    xray_attenuation,
)
from recon.tissues import Tissue


def points(labels, tissue):
    return labels.to_mm(np.argwhere(labels.array == tissue)[:, ::-1])


def volume_mm3(labels, tissue):
    return np.count_nonzero(labels.array == tissue) * labels.voxel_mm3


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_a_mouse_has_the_size_and_the_layout_of_one(seed):
    mouse = procedural_mouse(seed)
    assert 16_000 < np.count_nonzero(mouse.array) * mouse.voxel_mm3 < 33_000
    assert 380 < volume_mm3(mouse, Tissue.BRAIN) < 590
    assert 1100 < volume_mm3(mouse, Tissue.LIVER) < 3300
    brain, heart, lung, liver, stomach, kidney = (
        points(mouse, Tissue[name]).mean(axis=0) for name in ("BRAIN", "HEART", "LUNG", "LIVER", "STOMACH", "KIDNEY")
    )
    assert brain[2] > heart[2] > liver[2] > stomach[2] > kidney[2]
    assert heart[1] < lung[1]
    assert stomach[0] > liver[0] + 3


@pytest.mark.parametrize("region", REGIONS)
def test_every_region_is_one_piece_with_air_round_it(region):
    body = procedural_mouse(3, 0.6, region).array > 0
    assert ndimage.label(body)[1] == 1
    assert body[2:-2, 2:-2, 2:-2].sum() == body.sum()


def test_a_seed_is_the_same_animal_at_any_voxel_size_and_another_seed_is_not():
    fine, coarse, other = procedural_mouse(4, 0.3), procedural_mouse(4, 0.6), procedural_mouse(5, 0.6)
    liver_mm = points(fine, Tissue.LIVER)
    assert points(coarse, Tissue.LIVER).mean(axis=0) == pytest.approx(liver_mm.mean(axis=0), abs=0.1)
    assert np.mean(other.values_at(liver_mm) == Tissue.LIVER) < 0.9


def test_the_phantoms_have_the_papers_sizes_and_optics():
    assert volume_mm3(cube_phantom(), Tissue.ADIPOSE) == 25**3
    cylinder = cylinder_phantom(1)
    assert np.count_nonzero(cylinder.array) * cylinder.voxel_mm3 == pytest.approx(np.pi * 100 * 30, rel=0.01)
    assert set(np.unique(cylinder.array)) == {0, *cylinder_optics()}
    assert cylinder_optics()[Tissue.LIVER].musp_per_mm == 2.472
    assert not np.array_equal(cylinder.array, cylinder_phantom(2).array)


def test_x_rays_cannot_tell_the_soft_organs_apart():
    mouse = procedural_mouse(0, 0.8)
    soft = np.isin(mouse.array, [Tissue.MUSCLE, Tissue.HEART, Tissue.LIVER, Tissue.KIDNEY, Tissue.BRAIN])
    assert np.unique(xray_attenuation(mouse).array[soft]) == pytest.approx([0.053])


def test_the_holder_touches_the_subject_and_leaves_it_in_place():
    cube = cube_phantom()
    mounted = attenuation_on_holder(cube)
    assert mounted.values_at(points(cube, Tissue.ADIPOSE)) == pytest.approx(0.039)
    assert ndimage.label(mounted.array > 0.01)[1] == 1
    assert mounted.array[0].any()


def test_bodies_need_neither_simpleitk_nor_pydantic():
    check = "import sys, recon.bodies; sys.exit('SimpleITK' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
