"""Compiled code is keyed on all the code that it depends on, and on nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxalign.support import caches, sources

LOOP = """from jaxalign.native import native
from jaxalign.toy_helper import scaled

@native
def loop(number):
    return scaled(number)
"""
HELPER = """from jaxalign.native import inlined
from .toy_constant import FACTOR

@inlined
def scaled(number):
    return FACTOR * number
"""
REPORT = """
from jaxalign.toy_loop import loop
from jaxalign.support import caches, sources
parsed, summarize = [], sources.summarize
sources.summarize = lambda *arguments: parsed.append(1) or summarize(*arguments)
{}
print(loop(1), "loaded" if loop.stats.cache_hits else "compiled", bool(parsed), caches.source_digest())
"""


def imports_of(code, module="jaxalign.stages.flow"):
    return {name.removeprefix("jaxalign.") for name in sources.summarize(module, code.encode()).imports}


@pytest.mark.parametrize(
    "code",
    [
        "from jaxalign.kernels.dp import LOWEST_SCORE",
        "from jaxalign.kernels.dp import (\n  A,  # a (comment)\n  B as C,\n)",
        "from jaxalign.kernels.dp import *",
        "from jaxalign.kernels import fm, \\\n dp as other",
        "from jaxalign.kernels import *",
        "from jaxalign import kernels",
        "import jaxalign.kernels.dp",
        "import os, jaxalign.kernels.dp as dp",
        "import jaxalign.kernels as kernels",
        "import jaxalign.errors",
        "import jaxalign",
        "from jaxalign import Aligner",
        "from ..kernels import dp",
        "from ..kernels.dp import LOWEST_SCORE",
        "from .. import kernels",
        "def f():\n  if True: x = 1; from jaxalign.kernels import dp",
        "importlib.import_module(name)",
        "from importlib import import_module as load",
        "__import__(name)",
    ],
)
def test_every_form_of_import_is_followed(code):
    assert "kernels.dp" in imports_of(code)


def test_an_import_leads_no_further_than_it_can_reach():
    assert imports_of("from jaxalign import errors\nimport numpy") == {"errors"}
    assert imports_of("from jaxalign import __version__") == {"version"}
    assert imports_of("from jaxalign.options import Options") == {"options"}
    assert imports_of("from . import search", "jaxalign.options") == {"options", "options.search"}
    assert imports_of("# import jaxalign\n'''\nimport jaxalign\n'''") == set()


def test_comments_docstrings_and_layout_do_not_count():
    def digest(code):
        return sources.summarize("jaxalign.errors", code.encode()).digest

    plain = digest("def f(a):\n    return g(a, 'x')")
    assert digest('"""Module."""\n\ndef f(a):  # why\n  """Does."""\n  return g(\n a, "x",\n)') == plain
    assert digest("def f(a):\n    return g(a, 'y')") != plain


def test_the_stages_depend_on_the_kernels_and_not_on_the_command_or_the_metrics():
    needed = sources.dependencies(["jaxalign.runtime.programs"], caches._summaries())
    assert {
        f"jaxalign.{name}" for name in ("stages.flow", "kernels.dp", "backends.xla", "backends.mosaic")
    } < needed
    assert not [name for name in needed if name.startswith(("jaxalign.cli", "jaxalign.metrics"))]


def test_a_loop_is_compiled_again_only_when_code_that_it_uses_changes(tmp_path):
    def run(checkout, meanwhile=""):
        variables = {**os.environ, "PYTHONPATH": str(checkout), "JAXALIGN_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", REPORT.format(meanwhile)]
        return subprocess.check_output(command, cwd=checkout, env=variables, text=True).split()

    first, second = tmp_path / "first", tmp_path / "second"
    shutil.copytree(Path(sources.__file__).parents[1], first / "jaxalign")
    for name, code in ("loop", LOOP), ("helper", HELPER), ("constant", "FACTOR = 2"):
        (first / f"jaxalign/toy_{name}.py").write_text(code)
    *outcome, digest = run(first)
    assert outcome == ["2", "compiled", "True"]

    shutil.copytree(first, second, copy_function=shutil.copy)  # with new times
    assert run(second) == ["2", "loaded", "False", digest]

    (second / "jaxalign/toy_loop.py").write_text(f'"""A docstring."""\n# And a comment.\n{LOOP}')
    assert run(second) == ["2", "loaded", "True", digest]

    # This run has read the old constant, and must not store its code under the new one's key.
    (second / "jaxalign/toy_constant.py").write_text("FACTOR = 3")
    assert run(second, "open('jaxalign/toy_constant.py', 'w').write('FACTOR = 4')")[:2] == ["3", "compiled"]
    *outcome, new_digest = run(second)
    assert outcome[:2] == ["4", "compiled"] and new_digest != digest


def test_loading_a_loop_that_calls_numpy_does_not_import_scipy():
    code = (
        "import sys, numpy; from jaxalign.tracks.bins import _first_past;"
        "print(_first_past(numpy.arange(9), 3), 'scipy.linalg' in sys.modules)"
    )
    _, loaded = (subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2))
    assert loaded.split() == ["4", "False"]


@pytest.mark.parametrize("module", ["jaxalign.reads.parse", "jaxalign.runtime.programs"])
def test_an_edit_to_a_command_keeps_compiled_code(module):
    assert "jaxalign.cli.main" not in sources.dependencies([module], caches._summaries())
