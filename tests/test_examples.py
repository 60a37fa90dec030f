"""Every example runs on its simulated data, solves to optimality, and draws something."""

import importlib
import pkgutil

import matplotlib.pyplot as plt
import numpy as np
import pytest

import examples

HELPERS = {"running", "simulation"}
NAMES = sorted({module.name for module in pkgutil.iter_modules(examples.__path__)} - HELPERS)


@pytest.fixture
def headless():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def shows_something(image):
    values = np.ma.getdata(image.get_array())
    return np.nanmax(values) > np.nanmin(values)


@pytest.mark.usefixtures("headless")
@pytest.mark.filterwarnings("error::sparse_recover.NotOptimalWarning")
@pytest.mark.parametrize("name", NAMES)
def test_example_draws_a_picture(name):
    figure = importlib.import_module(f"examples.{name}").main()
    figure.canvas.draw()
    panels = [ax for ax in figure.axes if ax.axison]
    assert panels
    for ax in panels:
        assert ax.has_data()
        assert all(shows_something(image) for image in ax.images)
