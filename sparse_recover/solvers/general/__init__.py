"""The general algorithm, which takes any convex form."""
