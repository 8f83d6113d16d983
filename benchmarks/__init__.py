"""Makes test data and times jaxalign beside other aligners. Run it as `python -m benchmarks`."""
