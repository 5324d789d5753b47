import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.filters import gaussian, threshold_otsu
from skimage.morphology import closing, opening

from oracle.core.errors import InputError
from oracle.core.iou import iou
from oracle.engine import decision_masks
from oracle.engine.attribution.layers import _median_cell
from oracle.engine.attribution.masks import blurred, blurred_by_matrices
from oracle.engine.attribution.verification import verified_masks
from tests.support.files import picture


def maps(count=3, side=64):
    smooth = np.stack([picture(seed, side) for seed in range(count)]).transpose(0, 3, 1, 2) / 255 - 0.55
    return torch.tensor(smooth + np.random.default_rng(0).normal(0, 0.1, smooth.shape)).float()


@pytest.mark.parametrize("recipe", ["paper", "smooth"])
def test_masks_match_scikit_image(recipe):
    for found, signed in zip(decision_masks(maps(), recipe).numpy(), maps().sum(1).numpy(), strict=True):
        smooth = gaussian(signed, 7 / 224 * 64, mode="mirror", truncate=3)
        evidence = signed.clip(0) if recipe == "paper" else np.sqrt(smooth.clip(0))
        # scikit-image names a bin by its centre, and the whole bin is background.
        supporting = evidence > threshold_otsu(evidence) + np.ptp(evidence) / 512
        expected = opening(closing(supporting, np.ones((5, 5)), mode="ignore"), np.ones((3, 3)), mode="ignore")
        assert iou(found, expected) > 0.995


def test_a_mask_depends_on_neither_its_batch_nor_its_scale():
    scaled = maps() * torch.tensor([1024, 1, 1 / 1024]).view(3, 1, 1, 1)
    assert torch.equal(decision_masks(scaled), torch.cat([decision_masks(each) for each in maps().split(1)]))


@pytest.mark.parametrize("recipe", ["paper", "smooth"])
def test_no_evidence_gives_an_empty_mask_and_nan_an_error(recipe):
    assert not decision_masks(-maps().abs(), recipe).any()
    with pytest.raises(InputError, match="NaN"):
        decision_masks(maps() * torch.nan, recipe)


def test_verified_finds_the_smallest_area_that_passes_both_tests():
    ramp = torch.linspace(1, 0, 100).expand(2, 1, 100, 100)  # the best-scoring pixels are on the left
    images = torch.zeros(2, 1, 100, 100)
    images[0, ..., 10], images[1, ..., 30] = 1, 1

    def predict(batch):  # class 1 while the bright column shows
        return torch.stack([torch.full((len(batch),), 0.5), batch.amax((1, 2, 3))], 1)

    masks = verified_masks(predict, images, ramp, torch.tensor([1, 1]), torch.zeros(1, 1, 100, 100))
    assert masks.float().mean((1, 2)).tolist() == pytest.approx([0.13, 0.34], abs=0.011)


def bumps(*spots):
    """A (1, 1, 96, 96) map with a Gaussian bump for each (row, column, width, height)."""
    rows, columns = torch.meshgrid(torch.arange(96), torch.arange(96), indexing="ij")
    each = (top * torch.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * wide**2)) for y, x, wide, top in spots)
    return sum(each)[None, None]


def test_the_area_of_regions_follows_the_evidence_up_to_its_limit():
    areas = [decision_masks(bumps((48, 48, wide, 1)), "regions").float().mean() for wide in (3, 8, 40)]
    assert areas[0] < 0.05 < areas[1] < 0.25 < areas[2] <= 0.42


def test_regions_leave_out_faint_and_negative_evidence_at_any_scale():
    maps = bumps((20, 20, 5, 1), (70, 70, 5, 0.6), (20, 70, 5, 0.03), (70, 20, 5, -1))
    [mask] = decision_masks(maps, "regions")
    assert mask[[20, 70, 20, 70], [20, 70, 70, 20]].tolist() == [True, True, False, False]
    assert torch.equal(decision_masks(maps * 2**-20, "regions")[0], mask)
    assert not decision_masks(-maps.abs(), "regions").any()


def test_even_noise_gives_only_a_few_regions():
    masks = decision_masks(torch.randn(4, 3, 96, 96, generator=torch.Generator().manual_seed(0)), "regions")
    assert all(1 <= ndimage.label(mask, np.ones((3, 3)))[1] <= 6 for mask in masks.numpy())


@pytest.mark.parametrize("size", [(224, 224), (28, 40), (3, 9), (8, 520)])
def test_the_blur_by_matrices_is_kornias(size):
    planes = torch.randn(2, 1, *size, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(blurred_by_matrices(planes, 0.2), blurred(planes, 0.2))


@pytest.mark.parametrize("size", [(2, 49, 5), (1, 196, 1), (3, 1, 4)])
def test_the_median_cell_is_torchs_and_leaves_the_cells_in_order(size):
    cells = torch.randn(size, generator=torch.Generator().manual_seed(0))
    before = cells.clone()
    assert torch.equal(_median_cell(cells), before.median(1).values)
    assert torch.equal(cells, before)
