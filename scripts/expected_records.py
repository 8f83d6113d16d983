"""Rewrites the example's expected records with those that this checkout gives, and prints what changed.

python -m scripts.expected_records
"""

import lzma

from scripts.records import CHECKOUT, EXAMPLE, EXAMPLE_INPUTS, aligned, differences

# Each line is the name of a mode, a tab, and a record in compact form.
EXPECTED = EXAMPLE / "expected.tsv.xz"
MODES = {"default": [], "local": ["--local"], "k5": ["-k", "5"]}


def expected(mode: str) -> list[str]:
    lines = lzma.decompress(EXPECTED.read_bytes()).decode().splitlines()
    return [line.removeprefix(f"{mode}\t") for line in lines if line.startswith(f"{mode}\t")]


def found(mode: str) -> list[str]:
    return aligned(CHECKOUT, [*EXAMPLE_INPUTS, *MODES[mode]])


def main() -> None:
    lines = []
    for mode in MODES:
        records = found(mode)
        print(f"{mode}: {differences(expected(mode), records) or 'no change'}")
        lines += [f"{mode}\t{record}\n" for record in records]
    EXPECTED.write_bytes(lzma.compress("".join(lines).encode()))


if __name__ == "__main__":
    main()
