"""Lays out the index's reference in temporary files, from which htslib takes it to write CRAM.

All of htslib's threads stand still while it reads a sequence from a FASTA file. But one that it finds by its
checksum, in the folder that REF_PATH names, it only maps into memory. So each long sequence gets a file of
its own there, and the short ones, of which there may be millions, share a FASTA file.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxalign.index.export import letters_in_pieces, reference_of
from jaxalign.index.layout import Index
from jaxalign.io.temporary import TemporaryData
from jaxalign.output.header import as_bytes, sequences_of
from jaxalign.support.atomic import writing

LONG_SEQUENCE = 2**24
MOST_LONG_SEQUENCES = 256  # since each keeps a file open


class CramReference:
    """Opens the files, links to them, and starts to fill them on another thread.

    They are large, so they have no names for a killed run to leave.
    """

    def __init__(self, index: Index, temporary_folder: Path, stack: ExitStack) -> None:
        self.users = 0
        self._index = index
        self._temporary_folder = temporary_folder
        with writing(Path(tempfile.gettempdir())):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxalign-")))
            self._fasta_link = folder / "short.fa"
            self._fasta = TemporaryData(temporary_folder, stack)
            self._fasta_link.symlink_to(f"/dev/fd/{self._fasta.file.fileno()}")
            self._long: dict[int, TemporaryData] = {}
            long = max(LONG_SEQUENCE, int(index.lengths.sum()) // MOST_LONG_SEQUENCES)
            for number, (_, length) in enumerate(sequences_of(index)):
                if length >= long:
                    self._long[number] = data = TemporaryData(temporary_folder, stack)
                    link = folder / index.checksums[number]
                    link.unlink(missing_ok=True)  # two sequences may have the same letters
                    link.symlink_to(f"/dev/fd/{data.file.fileno()}")
            # By its own name, the folder could have a character that means something in REF_PATH.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
        # With these set, htslib never asks a server. They stay, as its threads may outlast a failed run.
        os.environ.update(REF_PATH=f"/dev/fd/{descriptor}/%s", REF_CACHE="")
        writer = ThreadPoolExecutor(1, "reference")
        self.written = writer.submit(self._write)
        writer.shutdown(wait=False)
        self.close = stack.pop_all().close

    def _write(self) -> Path | None:
        """Fills the files. Returns the path of the FASTA file, unless it would be empty."""
        sequences = sequences_of(self._index)
        fasta = self._fasta.file
        fasta_index: dict[int, str] = {}
        with writing(self._temporary_folder):
            for number, letters in letters_in_pieces(reference_of(self._index), 0, len(sequences)):
                if number in self._long:
                    self._long[number].append([letters])
                    continue
                if number not in fasta_index:  # a sequence takes one line
                    name, length = sequences[number]
                    fasta.write(b"\n" * bool(fasta_index) + as_bytes(f">{name}\n"))
                    fasta_index[number] = f"{name}\t{length}\t{fasta.tell()}\t{length}\t{length + 1}\n"
                fasta.write(letters)
            self._fasta.append([b"\n"])
        with writing(self._fasta_link.parent):
            Path(f"{self._fasta_link}.fai").write_bytes(as_bytes("".join(fasta_index.values())))
        return self._fasta_link if fasta_index else None


_in_use: dict[int, CramReference] = {}  # by the identity of the index
_changing = threading.Lock()


@contextmanager
def shared_reference(index: Index, temporary_folder: Path) -> Iterator[CramReference]:
    """REF_PATH holds for the whole process, so the files that are written at one time share a reference."""
    with _changing:
        if id(index) not in _in_use:
            with ExitStack() as if_it_fails:
                _in_use[id(index)] = CramReference(index, temporary_folder, if_it_fails)
        reference = _in_use[id(index)]
        reference.users += 1
    try:
        yield reference
    finally:
        with _changing:
            reference.users -= 1
            if not reference.users:
                _in_use.pop(id(index)).close()
