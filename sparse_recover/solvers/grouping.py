"""Join the norms of many slices, which is how a group lasso is usually written, into few terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import split_multiple
from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.form import Term
from sparse_recover.solvers.functions import Norm1, Norm2
from sparse_recover.solvers.functions.base import compact


def with_groups_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, with one term for each length of slice. The terms' duals are not kept."""
    alike: dict[tuple[int, int, bool], list[tuple[Term, float, Array]]] = defaultdict(list)
    terms = []
    for term in penalties:
        match term.function, term.offset, term.sole and split_multiple(term.sole[1]):
            case Norm2(weight=weight), None, (multiple, [Gather(indices=indices)]):
                key = min(term.maps), term.size, term.is_complex
                alike[key].append((term, weight * abs(multiple), indices))
            case _:
                terms.append(term)
    for (block, size, _), groups in alike.items():
        (first, *others), weights, slices = zip(*groups, strict=True)
        if others:
            gather = Gather(first.maps[block].shape[1:], np.stack(slices, axis=1).reshape(-1))
            first = replace(first, function=Norm1(compact(weights), size), maps={block: gather})
        terms.append(first)
    return terms
