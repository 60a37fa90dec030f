"""Take the units out of CVXPY's conic data: min ½xᵀPx + cᵀx subject to b − Ax in a cone.

Conic solvers have absolute tolerances, and limit their own rescaling to about 10⁴.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from cvxpy.constraints import Zero

from sparse_recover.arrays import Array

_RUIZ_PASSES = 3
_LEAST_ENTRIES, _MOST_INTERCEPTS = 4, 32
# The cosine from which two columns are nearly parallel.
_PARALLEL = 0.9999
# A solver that gets the model as written is believed only on quantities of these sizes.
_SMALLEST, _LARGEST = 1e-2, 1e5


class Units(NamedTuple):
    """The natural size of each row of b − Ax and of each entry of x."""

    rows: Array
    columns: Array


def natural_units(data: dict[str, Any]) -> Units:
    """Units in which the entries of [A b] are near one, whatever units they came in."""
    bounds = scipy.sparse.coo_array(np.nan_to_num(data["b"], posinf=0)[:, None])
    entries = scipy.sparse.hstack([data["A"], bounds]).tocoo()
    entries.eliminate_zeros()
    cones = _cone_of_each_row(data)
    count = cones.size and cones[-1] + 1
    # One factor for each cone, then one for each column; an entry is multiplied by two of them.
    first, second = cones[entries.row], count + entries.col
    size, logs = count + entries.shape[1], np.log(np.abs(entries.data))
    ends, both = np.append(first, second), np.tile(logs, 2)

    # Curtis and Reid's scaling: least squares on the logarithms, which no change of units moves.
    degrees = scipy.sparse.diags_array(np.bincount(ends, minlength=size) + 1e-9)
    links = scipy.sparse.csr_array((np.ones(logs.size), (first, second)), (size, size))
    normal, jacobi = degrees + links + links.T, degrees.power(-1)
    factors, _ = scipy.sparse.linalg.cg(
        normal, -np.bincount(ends, both, size), rtol=1e-8, maxiter=1000, M=jacobi
    )
    # Entries that are only rounding pull on that fit, so the largest ones have the last word.
    for _ in range(_RUIZ_PASSES):
        largest = np.full(size, -np.inf)
        np.maximum.at(largest, ends, np.tile(logs + factors[first] + factors[second], 2))
        factors -= np.where(np.isfinite(largest), largest / 2, 0)
    return Units(np.exp(-factors[cones] - factors[-1]), np.exp(factors[count:-1] - factors[-1]))


def is_near_one(units: Units, price: float = 1.0) -> bool:
    sizes = np.concatenate([*units, [price]])
    return sizes.min() >= _SMALLEST and sizes.max() <= _LARGEST


def slope_at(data: dict[str, Any], x: Array) -> Array:
    return data["c"] + (data["P"] @ x if "P" in data else 0)


def centred_at(data: dict[str, Any], origin: Array) -> dict[str, Any]:
    """The data for the move from `origin`, in which any large offsets have cancelled."""
    return data | {"b": data["b"] - data["A"] @ origin, "c": slope_at(data, origin)}


def in_units(data: dict[str, Any], units: Units) -> tuple[dict[str, Any], float]:
    """The rescaled data, and the unit of its objective."""
    rows, columns = map(scipy.sparse.diags_array, (1 / units.rows, units.columns))
    scaled = {"A": (rows @ data["A"] @ columns).tocsc(), "b": data["b"] / units.rows}
    scaled["c"] = data["c"] * units.columns
    price = np.abs(scaled["c"]).max(initial=0)
    if "P" in data:
        scaled["P"] = (columns @ data["P"] @ columns).tocsc()
        price = max(price, np.abs(scaled["P"].data).max(initial=0))
    return priced(data | scaled, price or 1.0), price or 1.0


def with_columns_apart(data: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The data in variables u, and T with x = T u, where no column is nearly an intercept's.

    An intercept beside a feature with a large mean hides a direction from the solver and from us.
    """
    A = scipy.sparse.csr_array(data["A"])
    # Bounds and penalties have short rows.
    is_long = np.diff(A.indptr) > 2
    is_free = A[~is_long].count_nonzero(axis=0) == 0
    is_free &= data["P"].diagonal() == 0 if "P" in data else True
    A = A[is_long].tocsc()
    lengths, counts = scipy.sparse.linalg.norm(A, axis=0), np.diff(A.indptr)
    (free,) = np.nonzero(is_free & (counts >= _LEAST_ENTRIES) & (lengths > 0))
    evenness = scipy.sparse.linalg.norm(A[:, free], 1, 0) / (lengths * np.sqrt(counts))[free]
    change, is_done = scipy.sparse.eye_array(A.shape[1], format="lil"), lengths == 0
    for pivot in free[np.argsort(-evenness)[:_MOST_INTERCEPTS]]:
        if is_done[pivot]:
            continue
        is_done[pivot], column = True, A[:, [pivot]]
        multiples = (A.T @ column).toarray()[:, 0] / lengths[pivot] ** 2
        (found,) = np.nonzero((abs(multiples) * lengths[pivot] >= _PARALLEL * lengths) & ~is_done)
        left = A[:, found] - column @ scipy.sparse.csr_array(multiples[None, found])
        # Of a mere copy, only rounding would be left.
        found = found[scipy.sparse.linalg.norm(left, axis=0) > 1e-13 * lengths[found]]
        change[pivot, found], is_done[found] = -multiples[found], True
    T = change.tocsc()
    mixed = {"A": (data["A"] @ T).tocsc(), "c": T.T @ data["c"]}
    return data | mixed | ({"P": (T.T @ data["P"] @ T).tocsc()} if "P" in data else {}), T


def with_even_rows(data: dict[str, Any]) -> dict[str, Any]:
    """The rows in their natural units, which leaves integer variables as they are."""
    rows = natural_units(data).rows
    A = (scipy.sparse.diags_array(1 / rows) @ data["A"]).tocsc()
    return data | {"A": A, "b": data["b"] / rows}


def priced(data: dict[str, Any], price: float) -> dict[str, Any]:
    """The data with its objective in units of `price`."""
    return data | {key: data[key] / price for key in ("c", "P") if key in data}


def _cone_of_each_row(data: dict[str, Any]) -> Array:
    # An equality's rows share a unit too, so that a row of mere rounding stays small.
    dims, constraints = data["dims"], data["param_prob"].constraints
    sizes = [
        *(c.size for c in constraints if isinstance(c, Zero)),
        *[1] * dims.nonneg,
        *dims.soc,
        *(side * (side + 1) // 2 for side in dims.psd),
        *[3] * (dims.exp + len(dims.p3d)),
        *(len(powers) + 1 for powers in dims.pnd),
    ]
    return np.repeat(np.arange(len(sizes)), np.array(sizes, int))
