"""The field's test objects, and seeded ways to sample them."""

from sparse_recover.synthetic.objects import blocks, bumps, chirp, doppler, heavisine, shepp_logan
from sparse_recover.synthetic.sampling import (
    line_mask,
    poisson_disc_mask,
    radial_mask,
    radial_trajectory,
    uniform_mask,
    variable_density_mask,
)

__all__ = [
    "blocks",
    "bumps",
    "chirp",
    "doppler",
    "heavisine",
    "line_mask",
    "poisson_disc_mask",
    "radial_mask",
    "radial_trajectory",
    "shepp_logan",
    "uniform_mask",
    "variable_density_mask",
]
