"""Pictures. Each function takes and returns Matplotlib axes."""

from sparse_recover.plot.curves import convergence, path
from sparse_recover.plot.images import images
from sparse_recover.plot.tiling import tiling

__all__ = ["convergence", "images", "path", "tiling"]
