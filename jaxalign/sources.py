"""Digests of the package's own code, which name the machine code that was compiled from it."""

import functools
import hashlib
import re
from pathlib import Path

PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^ *from jaxalign\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def _file_of(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@functools.cache
def _imported_by(file: Path) -> set[Path]:
    modules = []
    for module, names in _IMPORT.findall(file.read_text()):
        modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    return set(filter(None, map(_file_of, modules)))


@functools.cache
def code_digest(*modules: str) -> str:
    """A digest of these modules of the package, and of all that they import from it."""
    waiting = set(filter(None, (_file_of(module.removeprefix("jaxalign.")) for module in modules)))
    files: set[Path] = set()
    while waiting:
        files.add(file := waiting.pop())
        waiting |= _imported_by(file) - files
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]
