"""The example's expected records, and the scripts that compare records."""

import subprocess

import pytest

from scripts import compare_records
from scripts.expected_records import expected, found
from scripts.records import CHECKOUT, compact, differences

LINE = "r\t0\tchr\t5\t42\t4M\t*\t0\t0\tACGT\tIIII\tAS:i:0"


@pytest.mark.parametrize(
    "mode",
    ["default", pytest.param("local", marks=pytest.mark.slow), pytest.param("k5", marks=pytest.mark.slow)],
)
def test_the_example_gives_its_expected_records(mode):
    if report := differences(expected(mode), found(mode)):
        pytest.fail(f"{report}\n\nIf that is meant, run `python -m scripts.expected_records`.", pytrace=False)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ([LINE.replace("42", "7")], "1 in MAPQ"),
        ([LINE.replace("IIII", "III#")], "1 in SEQ/QUAL"),
        ([f"{LINE}\tXS:i:-6"], "1 in XS"),
        ([LINE, LINE], "1 in the number of records"),
        ([], "1 in the number of records"),
    ],
)
def test_a_difference_is_named(new, said):
    assert said in differences([compact(LINE)], [compact(line) for line in new])


def test_another_order_is_a_difference():
    records = [compact(LINE), compact(f"other{LINE}")]
    assert differences(records, records) == ""
    assert "order" in differences(records, records[::-1])


@pytest.mark.slow
def test_records_are_compared_with_a_commit(capsys):
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "jaxalign"], cwd=CHECKOUT).returncode:
        pytest.skip("the package is not as it was committed")
    assert compare_records.main(["HEAD", "-u", "50"]) == 0
    assert "All 100 records are the same" in capsys.readouterr().out
