"""Keep rounding from turning intensities negative."""

import numpy as np

from sparse_recover.arrays import Array, is_complex
from sparse_recover.kernels import kernel


def keep_nonnegative(image: Array, x: Array) -> Array:
    """Clip `image`, a non-negative matrix times `x`, at zero if `x` has no negative entry.

    Fast products cancel terms, and a zero that comes out as −1e-17 is not a Poisson rate.
    """
    if not is_complex(x) and not _any_negative(x.reshape(-1)):
        np.maximum(image, 0, out=image)
    return image


@kernel
def _any_negative(x: Array) -> bool:
    # In blocks, which vectorise and still let signed input leave at once.
    for start in range(0, x.size, 1024):
        block, count = x[start : start + 1024], 0
        for j in range(block.size):
            count += block[j] < 0
        if count:
            return True
    return False
