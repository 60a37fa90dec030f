"""Run one with `python -m examples.NAME`. Each has `main()`, which returns its figure."""
