"""Races against other packages, timed side by side at equal accuracy."""
