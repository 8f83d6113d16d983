"""Numba's cache, when several jobs fill it at once."""

import numba

from jaxalign.native import native


def halve(number):
    return number / 2


def test_jobs_that_compile_at_once_never_overwrite_each_others_code(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert native(halve)(3) == 1.5
    (index,) = tmp_path.rglob("*.nbi")
    first = index.read_bytes()
    # The second job looks before the first has written the index, and the first writes it last.
    index.unlink()
    assert native(halve)(1j) == 0.5j
    index.write_bytes(first)

    later = native(halve)
    assert later(3) == 1.5
    assert later.signatures == [(numba.int64,)] and later.stats.cache_hits
