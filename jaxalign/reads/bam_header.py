"""Opens an unaligned BAM at its first record, and gives its header to those who need it sooner."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

from jaxalign.errors import DataError
from jaxalign.io.files import input_name, open_input
from jaxalign.support.descriptors import STANDARD_STREAM

PIECE_BYTES = 1 << 16  # a damaged header may claim any size, so it is read a piece at a time

# A pipe can be read only once. One whose header was wanted early waits here for its lane's turn, with the
# stack that closes it.
_waiting_pipes: dict[str, tuple[BufferedIOBase, ExitStack]] = {}


def header_text_of(given: str, threads: int, stack: ExitStack) -> str:
    """Returns the text of a BAM file's header.

    A pipe stays open until `open_records` takes it over, or `stack` closes.
    """
    with ExitStack() as own:
        stream = own.enter_context(open_input(given, threads))
        text = _read_header(stream, given)
        if Path(given) == STANDARD_STREAM or not Path(given).is_file():
            _waiting_pipes[given] = stream, own.pop_all()
            stack.callback(_close_if_waiting, given)
    return text.partition(b"\0")[0].decode(errors="surrogateescape")


@contextmanager
def open_records(given: str, threads: int) -> Iterator[BufferedIOBase]:
    """Opens a BAM file, and yields its decompressed content from the first record on."""
    if given in _waiting_pipes:
        pipe, closing = _waiting_pipes.pop(given)
        with closing:
            yield pipe
    else:
        with open_input(given, threads) as stream:
            _read_header(stream, given)
            yield stream


def _close_if_waiting(given: str) -> None:
    if waiting := _waiting_pipes.pop(given, None):
        _, closing = waiting
        closing.close()


def _read_header(stream: BufferedIOBase, given: str) -> bytes:
    """Reads past the whole header, and returns its text."""
    name = input_name(Path(given))

    def take(size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (piece := stream.read(min(size - len(data), PIECE_BYTES))):
                raise DataError(f"{name}: the file ends inside its header; copy or download the file again")
            data += piece
        return bytes(data)

    def take_number() -> int:
        return int.from_bytes(take(4), "little")

    if stream.read(4) != b"BAM\1":
        raise DataError(f"{name}: this is not BAM; give FASTQ with -U, or -1 and -2")
    text = take(take_number())
    for _ in range(take_number()):
        take(take_number() + 4)  # a sequence's name, and its length
    return text
