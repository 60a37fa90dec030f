"""The formulations that minimise total variation."""

import math
from functools import partial
from typing import Any

import numpy as np
import pylops

from sparse_recover.arrays import Array
from sparse_recover.checks import as_array, as_number
from sparse_recover.formulations.arguments import as_weights, is_auto, refuse_conflicts
from sparse_recover.formulations.measurement import Measurement, measure
from sparse_recover.formulations.models import (
    Family,
    penalised,
    uncorrelated,
    within_budget,
    within_radius,
)
from sparse_recover.formulations.selection import fit_chosen, noise_level
from sparse_recover.formulations.session import Session, interruptible
from sparse_recover.modeling import Result, tv
from sparse_recover.operators import Diagonal, Identity, Operator, operator
from sparse_recover.operators.algebra import Adjoint, Sum, factors_of, product, unrestricted
from sparse_recover.operators.foreign import Foreign
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.norms import atom_norms
from sparse_recover.operators.stack import Stack

# Against the best gain: one that is only rounding, and a mean inverse square that does no harm.
_UNSEEN, _HARMLESS_BLOW_UP = 1e-8, 1000


def tv_denoise(
    y: Any,
    *,
    lam: float | None = None,
    epsilon: float | None = None,
    radius: float | None = None,
    sigma: Any = "auto",
    select: str | None = None,
    isotropic: bool = True,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """Denoise a signal, an image or a volume by its total variation.

    With `lam`, minimise ½‖x − y‖² + lam·TV(x). With `epsilon`, find the least TV within that
    distance of y. With `radius`, find the nearest x whose TV is at most that. With none, `lam`
    is chosen as in `tv_recover`.

    >>> tv_denoise([0, 0, 1, 1], lam=0.5).x
    array([0.25, 0.25, 0.75, 0.75])
    """
    refuse_conflicts(_unless_auto(sigma), select, lam=lam, epsilon=epsilon, radius=radius)
    A, unknown = _identity(y), {"shape": shape, "real": real, "nonneg": nonneg}
    if radius is None:
        given = {"lam": lam, "epsilon": epsilon, "sigma": sigma, "select": select}
        return tv_recover(A, y, isotropic=isotropic, **unknown, **given, **options)
    data = measure(A, y, sigma=sigma, **unknown)
    penalty = partial(tv, isotropic=isotropic)
    return Session(options, data.dtype).finish(
        within_budget(data, penalty, as_number(radius, "radius"))
    )


def tv_recover(
    A: Any,
    y: Any,
    *,
    lam: float | None = None,
    epsilon: float | None = None,
    sigma: Any = "auto",
    select: str | None = None,
    isotropic: bool = True,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """Minimise ½‖Ax − y‖² + lam·TV(x), or TV(x) subject to ‖Ax − y‖₂ ≤ epsilon.

    Given neither, `lam` is chosen by SURE if `sigma` is known, and otherwise by GCV; both allow
    for correlation between neighbouring measurements. A bare matrix needs `shape`. The other
    arguments are `lasso`'s.
    """
    refuse_conflicts(_unless_auto(sigma), select, lam=lam, epsilon=epsilon)
    data = _measure_image(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg)
    session, penalty = Session(options, data.dtype), partial(tv, isotropic=isotropic)
    if lam is not None:
        return session.finish(penalised(data, penalty, as_number(lam, "lam")))
    if epsilon is not None:
        return session.finish(within_radius(data, penalty, as_number(epsilon, "epsilon")))
    return fit_chosen(session, Family(data, penalty), select)


@interruptible
def tv_dantzig(
    y: Any,
    transform: Any,
    *,
    bound: Any = None,
    sigma: Any = "auto",
    A: Any = None,
    isotropic: bool = True,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """Minimise TV(x) subject to |W Aᴴ(Ax − y)| ≤ bound, for W the `transform`.

    The residual may look like no atom of W. `bound` is one number or one per coefficient. From
    `sigma`, atom φ's is σ‖Aφ‖√(4 + log r), with r atoms per sample: 2σ‖Aφ‖ in a basis. The
    multiple rises where A all but erases some atoms. The other arguments are `tv_recover`'s.
    """
    refuse_conflicts(_unless_auto(sigma), bound=bound)
    W, A = operator(transform, name="transform"), _identity(y) if A is None else A
    data = _measure_image(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg, transform=W)
    session, penalty = Session(options, data.dtype), partial(tv, isotropic=isotropic)
    frame = W.reshaped(data.A.dims)
    if bound is not None:
        bound = as_weights(bound, "bound", W.dimsd, "the transform's output")
    else:
        level = noise_level(session, Family(data, penalty))
        norms = atom_norms(data.A, W)
        multiple = level * _multiple(norms, W)
        bound = multiple * norms
        session.chosen.update(bound=bound, multiple=multiple, sigma=level)
    return session.finish(uncorrelated(data, penalty, bound, frame))


def _multiple(norms: Array, W: Operator) -> float:
    """Of σ‖Aφ‖. The universal one smooths so much that the error about doubles.

    But x must fit any noise that passes a bound, by dividing it by that atom's gain.
    """
    usual = 4 + math.log(max(W.shape[0] / W.shape[1], 1))
    lengths = atom_norms(Identity(W.dims), W)
    gains = norms / np.where(lengths > 0, lengths, np.inf)
    seen = gains[gains > _UNSEEN * gains.max()]
    blow_up = np.mean((seen.max() / seen) ** 2) / _HARMLESS_BLOW_UP if seen.size else 1
    return math.sqrt(max(usual, min(usual + 2 * math.log(blow_up), 2 * math.log(norms.size))))


def _measure_image(
    A: Any, y: Any, shape: Any, transform: Operator | None = None, **options: Any
) -> Measurement:
    data = measure(A, y, shape=shape, transform=transform, **options)
    # A flattened image would silently get the TV of a signal.
    if len(data.A.dims) == 1 and shape is None and all(map(_is_shapeless, (data.A, transform))):
        raise ValueError(
            f"A is a bare matrix, so the unknown's shape is not known. Pass shape=, such as "
            f"(rows, columns) for an image or {data.A.dims} for a signal."
        )
    return data


def _is_shapeless(op: Operator | None) -> bool:
    if op is None:
        return True
    *front, last = factors_of(unrestricted(op))
    match last:
        case Diagonal() if front:
            return _is_shapeless(product(*front))
        case Stack():
            return all(map(_is_shapeless, last.blocks))
        case Sum():
            return _is_shapeless(last.left) and _is_shapeless(last.right)
    last = last.inner if isinstance(last, Adjoint) else last
    if isinstance(last, Foreign):
        return not isinstance(last.source, pylops.LinearOperator)
    return isinstance(last, Matrix)


def _identity(y: Any) -> Operator:
    shape = as_array(y, "y", finite=False).shape
    if not shape:
        raise ValueError("y is a scalar; total variation needs a signal, an image or a volume.")
    return Identity(shape)


def _unless_auto(sigma: Any) -> Any:
    return None if is_auto(sigma) else sigma
