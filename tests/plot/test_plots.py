import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.figure import Figure

import sparse_recover as sr
from sparse_recover import plot
from sparse_recover.solvers.result import Check

TRUTH = np.array([[3.0, 0, 0], [0, 4, 0]])


def result(x=None, history=()):
    return sr.Result(x, "optimal", 0, 0, 0, [Check(*check) for check in history], "", None)


def test_importing_does_not_import_matplotlib():
    code = "import sys, sparse_recover.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_images_share_the_truths_scale_and_show_their_errors():
    axes = Figure().subplots(2, 3)
    estimates = {"double": result(2 * TRUTH), "flat": (0.9 * TRUTH).ravel().tolist()}
    assert plot.images(estimates, axes, truth=TRUTH) is axes
    titles = [ax.get_title() for ax in axes[0]]
    assert titles == ["truth", "double\nerror 100.0%", "flat\nerror 10.0%"]
    assert {ax.images[0].get_clim() for ax in [*axes[0], *axes[1, 1:]]} == {(0, 4)}
    np.testing.assert_allclose(axes[1, 2].images[0].get_array(), 0.1 * TRUTH)


def test_complex_images_show_their_modulus_but_phase_counts_as_error():
    axes = plot.images({"turned": 1j * TRUTH}, Figure().subplots(1, 2), truth=TRUTH, vmax=2)
    np.testing.assert_allclose(axes[1].images[0].get_array(), TRUTH)
    assert axes[1].get_title() == "turned\nerror 141.4%"
    assert axes[1].images[0].get_clim() == (0, 2)


def test_unsigned_images_do_not_wrap_around():
    low, high = np.full((2, 2), 100, np.uint8), np.full((2, 2), 200, np.uint8)
    axes = plot.images({"low": low}, Figure().subplots(1, 2), truth=high)
    assert axes[1].get_title() == "low\nerror 50.0%"


def test_images_without_a_truth_span_them_all():
    axes = plot.images({"a": TRUTH, "b": -np.eye(4)}, Figure().subplots(1, 2))
    assert [ax.images[0].get_clim() for ax in axes] == [(-1, 4)] * 2


def test_new_figures_are_made_when_no_axes_are_given():
    import matplotlib.pyplot as plt

    assert plot.images({"a": TRUTH}).shape == (1,)
    assert plot.images({"a": TRUTH}, truth=0 * TRUTH).shape == (2, 2)
    assert len(plot.path([1, 2], [[0, 1], [0, 2]]).lines) == 1
    plt.close("all")


def test_convergence_draws_a_solves_history():
    x = cp.Variable(64)
    solved = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - sr.blocks(64)) + sr.tv(x))))
    ax = Figure().subplots()
    assert plot.convergence(solved, ax) is ax
    assert ax.get_yscale() == "log"
    assert tuple(ax.lines[0].get_xydata()[-1]) == pytest.approx((solved.iterations, solved.gap))


def test_convergence_compares_solves_and_shows_violations():
    results = {"a": result(history=[(5, 0.25, 1, 0.1, 0.5)]), "b": result()}
    ax = plot.convergence(results, Figure().subplots(), against="seconds")
    drawn = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert drawn == {"a": [[0.25, 0.1]], "a, violation": [[0.25, 0.5]], "b": []}


def test_a_path_names_the_coefficients_that_enter():
    rows = [[0, 0, 0], [1, 0, 0], [2, 0, -3]]
    ax = plot.path([1, 0.1, 0.01], rows, Figure().subplots(), names="abc")
    assert [text.get_text() for text in ax.get_legend().texts] == ["c", "a"]
    assert ax.lines[0].get_xydata().tolist() == [[0.01, -3], [0.1, 0], [1, 0]]
    assert ax.get_xscale() == "log"


def test_a_path_of_results_breaks_where_one_has_no_answer():
    results = [result(np.array([3 + 4j])), result(), result(np.array([1j]))]
    ax = plot.path([1, 10, 20], results, Figure().subplots())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [5, np.nan, 1])
    assert ax.get_xscale() == "linear"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plot.images([TRUTH]), "estimates must map"),
        (lambda: plot.images({"a": [1, 2]}), "2-D image"),
        (lambda: plot.images({"a": TRUTH.T}, truth=TRUTH), "but truth has shape"),
        (lambda: plot.images({"a": TRUTH}, Figure().subplots(1, 3), truth=TRUTH), "axes has"),
        (lambda: plot.convergence(TRUTH), "results must be"),
        (lambda: plot.convergence(result(), against="time"), "against must be"),
        (lambda: plot.path([1, 2, 3], TRUTH), "one row for each"),
        (lambda: plot.path([1, 2], TRUTH, names="ab"), "names has 2"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_errors_lie_under_their_pixels_and_alike_images_look_alike():
    truth = sr.shepp_logan(16) - 0.5
    top, below = sr.plot.images({"same": truth + 0j}, truth=truth, origin="lower")
    assert below[1].images[0].origin == "lower"
    np.testing.assert_array_equal(*(ax.images[0].get_array() for ax in top))


def test_a_logarithmic_scale_is_shared():
    axes = sr.plot.images({"a": np.eye(3), "100 a": 100 * np.eye(3)}, norm="log")
    assert [ax.images[0].get_clim() for ax in axes] == [(1, 100)] * 2


def test_a_path_is_drawn_from_itself():
    path = sr.lasso_path(np.eye(3), [3, -2, 1])
    assert len(sr.plot.path(path.values, path).lines) == 3
