import pytest
from fuzz_parsers import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_files_are_read_rightly_or_refused(tmp_path, target):
    read, refused = fuzz(target, range(300), tmp_path)
    assert read > 30 and refused > 30
