"""Recognise least squares with a count of non-zeros."""

from sparse_recover.solvers.form import Form
from sparse_recover.solvers.iterate import Method


def subset_search(form: Form) -> Method:
    raise NotImplementedError
