"""Walk a CVXPY model."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp

from sparse_recover.operators.atom import Applied


def nodes(root: Any) -> Iterator[Any]:
    """Every distinct expression under a problem, a constraint or an expression."""
    seen, waiting = set(), [root]
    if isinstance(root, cp.Problem):
        waiting = [root.objective, *root.constraints]
    while waiting:
        node = waiting.pop()
        if id(node) not in seen:
            seen.add(id(node))
            waiting.extend(node.args)
            yield node


def holds_operator(root: Any) -> bool:
    return any(isinstance(node, Applied) for node in nodes(root))
