"""Pictures. Each function takes and returns Matplotlib axes."""

from sparse_recover.plot.tiling import tiling

__all__ = ["tiling"]
