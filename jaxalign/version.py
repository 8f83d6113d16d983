"""The version of jaxalign, apart from `__init__.py` so that any layer may import it."""

__version__ = "0.1.0"
