"""`jaxalign compile`: fills the cache, by aligning made-up reads in the ways that real ones will be."""

import gzip
import logging
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxalign.cli.align import align
from jaxalign.cli.index import index
from jaxalign.errors import DataError
from jaxalign.io.gunzip.schedule import inflate_gzip
from jaxalign.search.planted import planted_genome, planted_pairs
from jaxalign.support.caches import ROOT, can_write, code_path, user_cache

LARGE_FILE_COPIES = 1500  # of the made-up genome

_log = logging.getLogger("jaxalign")


def compile(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    _make_cache()
    common = given | {"quiet": True}
    with tempfile.TemporaryDirectory(prefix="jaxalign-") as name:
        folder = Path(name)
        (folder / "genome.fa").write_text(
            "".join(f">{n}\n{bases}\n" for n, bases in planted_genome().items())
        )
        index(
            common | {"reference": folder / "genome.fa", "prefix": folder / "genome"}, [], lambda line: None
        )
        # Between them, these run the host's loops for the usual outputs.
        everything = {"path": folder / "sorted.bam", "mark_duplicates": True, "report": folder / "page.html"}
        outputs = (
            everything,
            {"path": folder / "plain.bam", "trim_adapters": True},
            {"path": folder / "plain.sam"},
        )
        for length in given["read_lengths"]:
            first, second = _write_mates(folder, length)
            kinds = {"pairs": {"first": first, "second": second}, "single reads": {"unpaired": first}}
            for kind, reads in kinds.items():
                notify(f"Compiling for {kind} of {length} bases")
                for output in outputs:
                    align(
                        common | reads | output | {"index": folder / "genome"},
                        command_line,
                        lambda line: None,
                    )
        _inflate_a_large_file(folder)
    notify(f"The code is in {user_cache()}")


def _make_cache() -> None:
    """A cache that root names is meant for all users, so they may read what is made in it."""
    cache = user_cache()
    if os.geteuid() == ROOT and os.environ.get("JAXALIGN_CACHE"):
        os.umask(0o022)
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            if not cache.stat().st_mode & stat.S_IXOTH:
                _log.warning(f"Other users cannot enter {cache}; if it is for them too, run chmod o+x on it")
    if not (can_write(cache) and code_path("check", [__name__], None)):
        raise DataError(
            f"{cache}: compiled code cannot be kept here; set JAXALIGN_CACHE to a folder of your own"
        )


def _inflate_a_large_file(folder: Path) -> None:
    """The made-up reads are too few to be inflated by several threads, which takes loops of its own."""
    path = folder / "large.gz"
    path.write_bytes(gzip.compress("".join(planted_genome().values()).encode() * LARGE_FILE_COPIES, 1))
    with path.open("rb", buffering=0) as file:
        for _ in inflate_gzip(b"", file, threads=4):
            pass


def _write_mates(folder: Path, length: int) -> tuple[tuple[str], tuple[str]]:
    """Returns the files of the first mates and of the second. Odd reads bring more code into play."""
    reads = [read.bases for read in planted_pairs(length)]
    reads[0] = reads[0][: length // 2] + reads[-1][length // 2 :]  # for the stages of --split
    reads += reads + [bases[::-1] for bases in reads]  # duplicates, and foreign reads that call for advice
    first, second = (folder / f"{mate}.fq.gz" for mate in (1, 2))
    for path, own in (first, reads[0::2]), (second, reads[1::2]):
        text = "".join(f"@{number}\n{bases}\n+\n{'F' * length}\n" for number, bases in enumerate(own))
        path.write_bytes(gzip.compress(text.encode(), 1))
    return (str(first),), (str(second),)
