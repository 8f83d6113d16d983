"""A short-read DNA aligner in JAX."""

__version__ = "0.1.0"
