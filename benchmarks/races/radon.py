"""The Radon transform and its adjoint, in single precision, against ASTRA's CPU projector."""

import astra
import numpy as np

import sparse_recover as sr
from benchmarks.timing import Outcome, timed


def race(side, views):
    image = sr.shepp_logan(side).astype(np.float32)
    radians = np.linspace(0, np.pi, views, endpoint=False)

    def ours():
        R = sr.Radon(image.shape, radians=radians)
        sinogram = R @ image
        return sinogram, R.H @ sinogram

    our_seconds, results = timed(ours)
    geometry = astra.create_proj_geom("parallel", 1.0, results[0].shape[1], radians)
    projector = astra.create_projector("linear", geometry, astra.create_vol_geom(side, side))
    peer = astra.OpTomo(projector)

    def theirs():
        sinogram = peer.FP(image)
        return sinogram, peer.BP(sinogram)

    peer_seconds, expected = timed(theirs)
    astra.projector.delete(projector)
    pairs = zip(results, expected, strict=True)
    error = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs)
    case = f"Radon and adjoint, {side}², {views} views"
    return Outcome(case, "ASTRA (CPU)", our_seconds, peer_seconds, 5, error, 1e-3)


def run():
    yield race(320, 150)
    yield race(201, 50)
