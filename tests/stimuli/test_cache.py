import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers, just, tuples
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from oracle.core.imaging.images import encode_png
from oracle.core.imaging.png import is_bare_png, quick_png
from oracle.platform import storage
from studies.design.checks import Kind
from studies.stimuli.pictures import pictures_for
from tests.support.rows import a_rater, an_open_study, work


@given(arrays(np.uint8, tuples(integers(1, 9), integers(1, 9), just(3))))
def test_pillow_reads_our_png_as_the_same_pixels(pixels):
    assert np.array_equal(Image.open(io.BytesIO(quick_png(pixels))), pixels)


def test_only_a_whole_colour_png_with_nothing_else_in_it_is_passed_on_as_it_is():
    pixels, notes, noted = (
        np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8),
        PngInfo(),
        io.BytesIO(),
    )
    notes.add_text("model", "secret")
    Image.fromarray(pixels).save(noted, "PNG", pnginfo=notes)
    plain = encode_png(pixels)
    others = [
        noted.getvalue(),
        plain + b"secret",
        plain[:-20],
        plain[:60] + b"?" + plain[61:],
        encode_png(pixels[..., :1]),
        b"",
    ]
    assert (is_bare_png(plain, 9), is_bare_png(plain, 10)) == (True, False)
    assert not any(is_bare_png(each, 9) for each in others)


@pytest.mark.django_db
@pytest.mark.parametrize("drawn_on", ["original", "mutated"])
def test_decisions_that_were_drawn_ahead_are_used_and_equal_those_drawn_on_request(drawn_on, monkeypatch):
    study = an_open_study(drawn_on=drawn_on, practice_trials=2)
    trials = list(a_rater(study).trials.all())
    assert {trial.kind for trial in trials} == {Kind.PAIR, Kind.REPEAT, Kind.IDENTICAL, Kind.DISJOINT, Kind.ALIKE}
    on_request = [pictures_for(study.design, trial) for trial in trials]
    work()
    ahead = [key for key in storage.walk() if storage.DISPOSABLE in key]
    assert len(ahead) == 4 * study.pairs  # each pair, and three constructed trials on its image
    with monkeypatch.context() as patch:
        patch.delattr("studies.stimuli.cache.draw")
        assert [pictures_for(study.design, trial) for trial in trials] == on_request
    for key in ahead:
        storage.save(key, storage.read(key)[:-30])
    assert [pictures_for(study.design, trial) for trial in trials] == on_request
