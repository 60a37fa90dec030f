"""Take the units out of CVXPY's conic data: min ½xᵀPx + cᵀx subject to b − Ax in a cone.

Conic solvers have absolute tolerances, and limit their own rescaling to about 10⁴.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from cvxpy.constraints import NonNeg, Zero

from sparse_recover.arrays import Array

_RUIZ_PASSES = 3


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


def priced(data: dict[str, Any], price: float) -> dict[str, Any]:
    """The data with its objective in units of `price`."""
    return data | {key: data[key] / price for key in ("c", "P") if key in data}


def _cone_of_each_row(data: dict[str, Any]) -> Array:
    # A linear constraint's rows share a unit too, so that a row of mere rounding stays small.
    dims, constraints = data["dims"], data["param_prob"].constraints
    sizes = [
        *(c.size for c in constraints if isinstance(c, Zero | NonNeg)),
        *dims.soc,
        *(side * (side + 1) // 2 for side in dims.psd),
        *[3] * (dims.exp + len(dims.p3d)),
        *(len(powers) + 1 for powers in dims.pnd),
    ]
    return np.repeat(np.arange(len(sizes)), np.array(sizes, int))
