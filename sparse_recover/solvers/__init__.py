"""Algorithms that take a problem in standard form to a certified answer."""
