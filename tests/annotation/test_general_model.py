import pytest

import napari_usseg as us
from napari_usseg.speckle import phantoms


@pytest.mark.parametrize(("method", "is_named"), [("auto", True), ("snake", False)])
def test_the_general_models_terms_are_recorded_when_it_outlines_by_default(method, is_named):
    annotation = us.Annotation(phantoms.three_lobes()[0])
    annotation.segment(point=(128, 128), method=method)
    assert ("CC BY 4.0" in annotation.state.model.get("model_terms", "")) == is_named
