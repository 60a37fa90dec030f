"""Named problems, each a short CVXPY model."""

__all__: list[str] = []
