"""Recognise ½‖x − y‖² + TV(x) on an image, perhaps with x between two numbers."""

from collections.abc import Iterator

from sparse_recover.solvers.denoising.accelerated import Denoiser
from sparse_recover.solvers.denoising.variation import find_denoising
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.functions import Norm1, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import LEAST_SINGLE_TOL

# After this many iterations, the general algorithm's far dearer ones do better.
_PATIENCE = 3000


def tv_denoising(form: Form, tol: float) -> Method | None:
    if (found := find_denoising(form)) is None or not found.variation.suits_sweeps:
        return None
    if not isinstance(squares := found.fit.function, SumSquares):
        return None
    variation, pull = found.variation, squares.curvature

    def accelerated(warm: WarmStart) -> Iterator[Iterate]:
        scaled = Norm1(variation.norm.weights / pull, variation.norm.group)
        single = tol >= LEAST_SINGLE_TOL
        denoiser = Denoiser(found.y, variation.gradient, scaled, variation.box, single)
        due = 0.0
        while denoiser.iterations < _PATIENCE:
            steps = denoiser.advance()
            if is_due := denoiser.iterations >= due:
                value, gap = denoiser.value_and_gap()
                # The gap falls no faster than this.
                due = denoiser.iterations * min((gap / tol) ** (1 / 3.5), 4)
            figures = (pull * value, gap, 0.0)
            yield Iterate.reckoned(
                lambda: found.point(*denoiser.answer(), pull), steps, figures, is_due
            )

    return Method("accelerated primal–dual steps in one fused pass, for TV denoising", accelerated)
