import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.speckle import phantoms


@pytest.mark.parametrize(("method", "is_named"), [("auto", True), ("snake", False)])
def test_the_general_models_terms_are_recorded_when_it_outlines_by_default(method, is_named):
    annotation = us.Annotation(phantoms.three_lobes()[0])
    annotation.segment(point=(128, 128), method=method)
    assert ("CC BY 4.0" in annotation.state.model.get("model_terms", "")) == is_named


@pytest.fixture(scope="module")
def cine():
    return phantoms.beating_ventricle(frames=6, size=128, seed=1)


def test_tracking_keeps_the_terms_of_the_model_that_made_the_keyframe(cine):
    annotation = us.Annotation(cine.image)
    annotation.analyse("structure", np.argwhere(cine.mask[0]).mean(axis=0))
    assert annotation.provenance()["model_terms"] == us.general_prior().terms


@pytest.mark.parametrize("general", [None, us.general_prior])
def test_a_models_terms_last_as_long_as_its_outlines(cine, general):
    annotation, centre = us.Annotation(cine.image), np.argwhere(cine.mask[0]).mean(axis=0)
    annotation.segment(centre, prior=us.heart_prior())
    for frame in (1, 2):
        annotation.segment(centre, prior=general and general(), label=5, frame=frame)
    terms = [us.heart_prior().terms, us.general_prior().terms]
    assert annotation.provenance()["model_terms"] == " | ".join(terms)
    for label, frame in list(annotation.records):
        annotation.clear(label, frame)
    annotation.segment(centre, prior=general and general(), label=5)
    assert annotation.provenance()["model_terms"] == terms[1]


def test_a_chosen_size_is_kept_until_the_next_click():
    radius = np.hypot(*(np.indices((300, 340)) - np.reshape((150, 170), (2, 1, 1))))
    scales = np.select([radius < 28, radius < 80], [6, 25], 90)
    annotation = us.Annotation(np.random.default_rng(0).rayleigh(scales))
    first = annotation.segment((150, 170)).mask
    chosen = annotation.segment(other_size=True).mask
    assert us.dice(first, chosen) < 0.5
    assert np.array_equal(annotation.segment().mask, chosen)
    assert np.array_equal(annotation.segment((150, 170)).mask, first)
    annotation.segment(box=(70, 90, 230, 250))
    with pytest.raises(us.InputError, match="Only a click has other sizes"):
        annotation.segment(other_size=True)
