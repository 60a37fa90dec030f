"""Total-variation denoising, which is fast enough in its own kernels to deserve them."""

from sparse_recover.solvers.denoising.planning import tv_denoising

__all__ = ["tv_denoising"]
