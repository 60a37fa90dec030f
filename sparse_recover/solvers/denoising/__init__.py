"""Total-variation denoising in its own fused kernels, alone or inside a larger problem."""

from sparse_recover.solvers.denoising.nested import nested_variation
from sparse_recover.solvers.denoising.planning import tv_denoising

__all__ = ["nested_variation", "tv_denoising"]
