"""Two ways to run the stages' per-item functions: XLA and Pallas."""
