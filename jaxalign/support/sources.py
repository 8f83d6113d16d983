"""Digests of the package's own code, which name the machine code that was compiled from it.

Compiled code holds constants and helpers from other modules, so its digest covers all that its module
imports. Comments, docstrings, layout, file times and the place of the checkout do not count.
"""

import ast
import hashlib
import importlib.util
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PACKAGE = "jaxalign"
# It stores machine code and puts nothing into it, so neither it nor what it imports counts.
_STORAGE = "jaxalign.support.caches"
_DYNAMIC_IMPORTS = {"import_module", "__import__"}


class ModuleSummary(NamedTuple):
    """Holds what is known of a module once it has been parsed."""

    digest: str
    imports: list[str]  # the modules of the package that it can take values from


def _find_modules() -> dict[str, Path]:
    """Returns the file of each module in the package."""
    folder = Path(__file__).parents[1]
    files = {}
    for file in sorted(folder.rglob("*.py")):
        parts = file.relative_to(folder).with_suffix("").parts
        if all(part.isidentifier() for part in parts):  # editors leave files such as .#flow.py
            files[".".join([PACKAGE, *parts]).removesuffix(".__init__")] = file
    return files


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_size, status.st_ctime_ns
    return None


_FILES = _find_modules()
_STAMPS_AT_START = {module: _stamp(file) for module, file in _FILES.items()}


def unchanged_since_start(modules: Iterable[str]) -> bool:
    """Says whether the files still hold what this process runs. They may be edited at any time."""
    return all(_stamp(_FILES[module]) == _STAMPS_AT_START[module] for module in modules)


def read_sources() -> dict[str, bytes]:
    """Returns the text of each module that is still there."""
    sources = {}
    for module, file in _FILES.items():
        with suppress(OSError):
            sources[module] = file.read_bytes()
    return sources


def digest_of(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def summarize(module: str, source: bytes) -> ModuleSummary:
    """Parses a module. That is slow, so the caller keeps the result between runs."""
    try:
        tree = _DocstringRemover().visit(ast.parse(source))
    except SyntaxError:  # it will be reported if the module is ever imported
        return ModuleSummary(digest_of([source]), [])
    imports = set()
    if module != PACKAGE:  # what that imports is counted for the modules that take its names
        imports = {imported for node in ast.walk(tree) for imported in _reached_by(node, module)}
    return ModuleSummary(digest_of([ast.unparse(tree).encode()]), sorted(imports & _FILES.keys()))


def dependencies(modules: Iterable[str], summaries: Mapping[str, ModuleSummary]) -> set[str]:
    """Returns these modules, and all that they import directly or through others."""
    found: set[str] = set()
    waiting = set(modules)
    while waiting:
        module = waiting.pop()
        found.add(module)
        if module in summaries:
            waiting |= set(summaries[module].imports) - found - {_STORAGE}
    return found


class _DocstringRemover(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _reached_by(node: ast.AST, module: str) -> Iterator[str]:
    """Yields the names of the modules that this piece of `module` gives it access to."""
    match node:
        case ast.Import(names=aliases):
            for alias in aliases:
                # A plain `import a.b` binds `a`, and so gives access to all that lies in `a`.
                yield from _within(alias.name if alias.asname else alias.name.partition(".")[0])
        case ast.ImportFrom(module=name, level=level, names=aliases):
            package = module if _FILES[module].stem == "__init__" else module.rpartition(".")[0]
            origin = importlib.util.resolve_name("." * level + (name or ""), package)
            for alias in aliases:
                yield from _reached_by_name(origin, alias.name)
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name) if name in _DYNAMIC_IMPORTS:
            yield from _FILES


def _reached_by_name(origin: str, name: str) -> list[str]:
    """Returns the modules that `from origin import name` gives access to."""
    submodules = _within(origin if name == "*" else f"{origin}.{name}")
    if origin != PACKAGE:
        return [origin, *submodules]
    if name == "__version__":
        return [f"{PACKAGE}.version"]
    # The package's other names are looked up as they are asked for, and may come from anywhere.
    return submodules or _within(PACKAGE)


def _within(name: str) -> list[str]:
    """Returns the module of this name and, if it is a package, all the modules in it."""
    return [module for module in _FILES if f"{module}.".startswith(f"{name}.")]
