import warnings

import pytest
from PIL import Image

import sightjury
from tests.support.spots import NAMES, SpotNet, spot_images


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", sightjury.SightjuryWarning)
        warnings.filterwarnings("ignore", "Even unrelated masks|.*Occlusion was used instead")
        yield


@pytest.fixture
def spots():
    return spot_images()


@pytest.fixture
def pictures(spots):
    return [Image.fromarray((each * 255).round().byte().permute(1, 2, 0).numpy()) for each in spots[0]]


@pytest.fixture
def folder(pictures, tmp_path):
    for at, picture in enumerate(pictures):
        (tmp_path / "images" / NAMES[at % 3]).mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "images" / NAMES[at % 3] / f"{at}.png")
    return tmp_path / "images"


@pytest.fixture
def audit(spots):
    def call(*mutations, model=None, images=None, **options):
        model, images = SpotNet() if model is None else model, spots[0] if images is None else images
        return sightjury.audit(model, images, **{"mutations": mutations or None, "controls": 0} | options)

    return call
