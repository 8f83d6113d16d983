"""Sizes in bytes, as a user writes them."""

import re

_UNITS = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


def byte_count(text: str) -> int:
    """Returns the number of bytes in a size such as 500M or 1.5G."""
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?)([KMGT]?)B?", text.upper())):
        raise ValueError("give a size such as 500M or 8G")
    number, unit = parts.groups()
    return int(float(number) * _UNITS[unit])
