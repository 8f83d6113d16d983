"""Keys that hold several named numbers in one integer, so that one comparison ranks by all of them."""

from typing import Any


class BitFields:
    """The layout of a key: each field's name and width in bits, from the most significant down.

    It works on the arrays of JAX and of NumPy alike.
    """

    def __init__(self, **widths: int) -> None:
        self._widths = widths

    def pack(self, dtype: Any, **values: Any) -> Any:
        """Returns keys of this type. Every value must fit its field, and only the top one may be negative."""
        top, *lower = self._widths
        key = values[top].astype(dtype)
        for name in lower:
            key = (key << self._widths[name]) | values[name].astype(dtype)
        return key

    def get(self, key: Any, name: str) -> Any:
        """Returns one field of the keys, in their own type."""
        names = list(self._widths)
        place = names.index(name)
        value = key >> sum(self._widths[lower] for lower in names[place + 1 :])
        return value if place == 0 else value & ((1 << self._widths[name]) - 1)
