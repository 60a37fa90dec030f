"""What can be proved of a candidate: its gap, or that there is no optimum."""
