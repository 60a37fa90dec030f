"""One module per race. Each has `run()`, which yields an `Outcome` per case."""
