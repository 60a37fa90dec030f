"""Weights, frames and variants of TV do not slow the general algorithm."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.ndimage

import sparse_recover as sr
from tests.dense import random_array
from tests.plans import assert_agrees, solve, sparse_signal

WEIGHTED_FITS = {
    "squares": lambda r: (cp.sum_squares(r), []),
    "ball": lambda r: (0, [cp.norm(r, "fro") <= r.size**0.5]),
    "huber": lambda r: (cp.sum(cp.huber(r)), []),
    "l1": lambda r: (cp.norm1(r), []),
}


@pytest.mark.parametrize("name", WEIGHTED_FITS)
def test_narrow_bounds_on_faint_atoms_do_not_stall_tv_dantzig():
    A = sr.Blur((24, 24), np.outer(*[np.array([1, 4, 6, 4, 1]) / 16] * 2))
    y = A @ sr.shepp_logan(24) + 0.01 * random_array(A.dimsd)
    options = {"sigma": 0.01, "solver": "matrix-free", "max_iter": 4000}
    assert_agrees(sr.tv_dantzig(y, sr.Wavelet((24, 24)), A=A, **options), "splitting")
