"""Total-variation denoising in its own fused kernels, alone or inside a larger problem."""

from sparse_recover.solvers.denoising.line_planning import line_denoising
from sparse_recover.solvers.denoising.nested import nested_variation
from sparse_recover.solvers.denoising.planning import tv_denoising
from sparse_recover.solvers.denoising.variation import find_variation

__all__ = ["find_variation", "line_denoising", "nested_variation", "tv_denoising"]
