"""Changes to a form, each with its inverse."""

from collections.abc import Callable, Iterable, Iterator

from sparse_recover.solvers.form import Form
from sparse_recover.solvers.iterate import Method
from sparse_recover.solvers.restating.centring import centred
from sparse_recover.solvers.restating.dictionaries import with_frames_joined
from sparse_recover.solvers.restating.free_columns import with_free_columns_orthonormal
from sparse_recover.solvers.restating.joining import with_rows_joined
from sparse_recover.solvers.restating.levelling import levelled
from sparse_recover.solvers.restating.substitution import substituted

_STEPS = (
    with_rows_joined,
    substituted,
    with_frames_joined,
    levelled,
    with_free_columns_orthonormal,
    centred,
)


def restated(form: Form, plan: Callable[[Form], Iterable[Method]]) -> Iterator[Method]:
    """The methods of `plan`, on the form after each change that applies to it."""
    changes = []
    for step in _STEPS:
        while change := step(form):
            changes.append(change)
            form = change.form
            # Only a definition can be followed by another.
            if step is not substituted:
                break
    for method in plan(form):
        for change in reversed(changes):
            method = change.around(method)
        yield method
