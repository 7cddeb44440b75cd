"""The magicgui forms of the papers' steps, against the console functions that they come from."""

import inspect
from dataclasses import asdict

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg import plugin
from napari_usseg.speckle import phantoms

FORMS = {
    "ICE mixture": plugin.mixture_layers,
    "Start contour": plugin.start_layers,
    "Multiscale snake": plugin.snake_layers,
    "Variational": plugin.variational_layers,
}
ENGINES = {"Multiscale snake": us.SnakeOptions, "Variational": us.VariationalOptions}
INPUTS = {"image", "prompt", "region", "prior", "frame", "show_levels"}


@pytest.fixture
def scene(user):
    image = user.viewer.add_image(phantoms.three_lobes(128)[0], name="pool")
    return image, user.viewer.add_points([(64, 64)])


@pytest.mark.parametrize("name", FORMS)
def test_a_form_starts_with_its_functions_defaults_and_returns_to_them(user, name):
    parameters = inspect.signature(FORMS[name]).parameters
    defaults = {key: each.default for key, each in parameters.items() if key not in INPUTS}
    panel = user.dock(name)
    form, button = panel.options, panel.run_button
    assert panel.childAt(button.mapTo(panel, button.rect().center())) is button
    assert form.values == defaults
    assert all(form.gui[key].tooltip.split()[0] in FORMS[name].__doc__ for key in defaults)
    user.press(form.paper_button)
    assert form.values != defaults
    user.press(form.defaults_button)
    assert form.values == defaults


@pytest.mark.parametrize("name", ENGINES)
def test_one_click_runs_an_engine_as_in_the_paper(user, scene, name):
    panel, preset = user.dock(name), asdict(ENGINES[name].paper())
    panel.prompt.choose(scene[1])
    user.press(panel.options.paper_button)
    assert panel.options.values == preset
    user.press(panel.run_button)
    printed, default = (FORMS[name](*scene, **options)[0].data for options in (preset, {}))
    np.testing.assert_array_equal(user.labels(), printed)
    assert (printed != default).any()


def test_the_snakes_preset_keeps_the_chosen_energy(user):
    form = user.dock("Multiscale snake").options
    assert form.gui.levels.native.text() == "auto"
    form.gui.levels.native.stepBy(3)
    assert form.gui.levels.native.text() == "3" and us.SnakeOptions(**form.values).levels == 3
    form.gui.energy.value = "edge"
    user.press(form.paper_button)
    assert form.values == asdict(us.SnakeOptions.paper(energy="edge"))


def test_the_start_and_the_mixture_run_as_their_functions_do(user, scene):
    start, mixture = user.dock("Start contour"), user.dock("ICE mixture")
    start.prompt.choose(scene[1])
    for panel in (start, mixture):
        user.press(panel.options.paper_button)
        user.press(panel.run_button)
    (expected,) = plugin.start_layers(*scene, polarity="dark", formulation="paper")
    np.testing.assert_array_equal(user.viewer.layers["pool start"].data[0], expected.data[0])
    blocks = user.viewer.layers["pool ML labels"].data
    np.testing.assert_array_equal(blocks, np.kron(blocks[::16, ::16], np.ones((16, 16))))
    np.testing.assert_array_equal(blocks, plugin.mixture_layers(scene[0], level=4)[1].data)


def test_small_floats_and_optional_numbers_reach_the_engine(user):
    form = user.dock("Variational").options
    form.restore({"shape_step": 0.005, "sigma": 0.27})
    assert (form.values["shape_step"], form.values["sigma"]) == (0.005, 0.27)
    form.gui.sigma.native.setValue(0)
    assert form.gui.sigma.native.text() == "auto" and form.values["sigma"] is None
    form.gui.iterations.native.setValue(10**6)
    assert us.VariationalOptions(**form.values).iterations == 1000
