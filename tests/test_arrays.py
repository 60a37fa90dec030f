"""Sketches stand in for large arrays."""

import numpy as np
import pytest

from sparse_recover.arrays import sketch
from tests.dense import random_array


@pytest.mark.parametrize("region", [np.s_[:], np.s_[:, 7], np.s_[3], np.s_[100:140, 64:128]])
def test_a_sketch_keeps_distances(region):
    a = random_array((512, 512), complex=True)
    b = a.copy()
    b[region] += 1e-9
    assert np.linalg.norm(sketch(a) - sketch(b)) == pytest.approx(np.linalg.norm(a - b), rel=0.05)
