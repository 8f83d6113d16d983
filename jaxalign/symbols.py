"""How a read's letters travel to the device: one byte for a base and its quality."""

# A symbol is base + 4 * min(quality, 62), with ACGT as 0 to 3; any other letter is N_SYMBOL.
N_SYMBOL = 4 * 63
