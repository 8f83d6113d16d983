"""The config and the sample sheet: what they may look like, and what is said of their faults."""

import tomllib

import pytest
import yaml
from workflows import CHECKOUT

from jaxalign.errors import JaxalignError
from jaxalign.workflow.extra import shared_out
from jaxalign.workflow.settings import Origin, load_settings

CLEAN = "sample\tlane\tfq1\tfq2\n001\t1\ta.fq\tb.fq\n001\t2\tc.fq\td.fq\nNA\t1\te.fq\t\n"
COMMAS = CLEAN.replace("\t", ",")


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def load(tmp_path, monkeypatch, warnings):
    monkeypatch.chdir(tmp_path)
    for name in "a.fq", "b.fq", "c.fq", "d.fq", "e.fq", "ref.fa", "made.jxi":
        (tmp_path / name).touch()

    def load(sheet=CLEAN, is_module=False, **config):
        (tmp_path / "sheet").write_bytes(sheet.encode() if isinstance(sheet, str) else sheet)
        config = {"samples": "sheet", "reference": "ref.fa", **config}
        return load_settings(config, CHECKOUT, Origin(is_module=is_module), warnings.append)

    return load


def test_rows_become_lanes_with_read_groups(load):
    samples = load().samples
    assert list(samples) == ["001", "NA"]
    assert [lane.files for lane in samples["001"].lanes] == [("a.fq", "b.fq"), ("c.fq", "d.fq")]
    assert [lane.files for lane in samples["NA"].lanes] == [("e.fq",)]
    assert samples["001"].read_groups == [[f"001.{n}", "SM:001", "LB:001", "PL:ILLUMINA"] for n in (1, 2)]


def test_read_groups_follow_the_aligners_order_of_lanes(load):
    sheet = "sample,fq1,fq2,library,platform,platform_unit\ns,a.fq,,x,dnbseq,F.1\ns,b.fq,c.fq,y\n"
    assert load(sheet).samples["s"].read_groups == [
        ["s.2", "SM:s", "LB:y", "PL:ILLUMINA"],
        ["s.1", "SM:s", "LB:x", "PL:DNBSEQ", "PU:F.1"],
    ]


SAVED_SHEETS = {
    "commas": COMMAS,
    "semicolons": CLEAN.replace("\t", ";"),
    "byte-order mark": COMMAS.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + COMMAS.replace("\n", "\n\n,,,\n"),
    "stray spaces": CLEAN.replace("\t", " \t\N{NO-BREAK SPACE}"),
    "quotes": "".join(", ".join(f'"{c}"' for c in row.split("\t")) + "\n" for row in CLEAN.splitlines()),
    "other headings": CLEAN.replace("sample\tlane\tfq1\tfq2", "Sample Name\tLANE\tfastq_1\tFq2"),
    "title and comment": "Run 7, flow cell B\n" + COMMAS + "# dropped,1,x.fq\n",
    "notes": COMMAS.replace("\n", ",treated\n"),
    "empty columns": COMMAS.replace("\n", ",,\n"),
    "short last row": CLEAN.rstrip(),
}


@pytest.mark.parametrize("sheet", SAVED_SHEETS.values(), ids=list(SAVED_SHEETS))
def test_a_spreadsheets_sheet_reads_as_a_clean_one(load, sheet):
    assert load(sheet) == load(CLEAN)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,fq1\n\n,a.fq", "row 3, column sample: is empty"),
        ("sample,fq1,fq2\ns,,b.fq", "row 2, column fq1: is empty"),
        ("sample,fq1\n../s,a.fq", "row 2, column sample: '../s' will not do"),
        ("sample,fq1\ns,a.fq\nS,b.fq", "row 3, column sample: S and s differ only in letter case"),
        ("sample,fq1,fq2\ns,a.fq,x.fq", "row 2, column fq2: there is no file 'x.fq'"),
        (
            "sample,fq1,fq2\ns,a.fq,./a.fq",
            "row 2, column fq2: sample s already has this file, as a.fq in row 2",
        ),
        ("sample,fq1\ns,{s}.fq", "row 2, column fq1: Snakemake takes the braces"),
        ("sample,fq1\ns,a.fq\ns,a.fq", "row 3, column fq1: sample s already has this file"),
        ("sample,fq1,libary\ns,a.fq,x", "row 1, column libary: did you mean library"),
        ("sample,fq1,library,library_id\ns,a.fq,x,y", "comes twice, as library and library_id"),
        ("sample,fq1\ns,a.fq\n#2,b.fq", "row 3: '#2' may be a name or a comment"),
        ("a,a.fq\nsample,fq1\nt,b.fq", "row 1: a sample stands above the header"),
        ("sample,lane,fq1\ns,1,a.fq\ns,1,b.fq", "row 3, column lane: sample s already has a lane 1"),
        ("sample,fq1,fw2\ns,a.fq,b.fq", "row 2, column fw2: reads under an unknown heading; did you mean"),
        ("sample,fq1\ns,a.fq,b.fq", "row 2, column 3: 'b.fq' stands under no heading"),
        ("sample,fq1,R1\ns,a.fq,b.fq", "row 1, column fq1: the heading comes twice"),
        ('sample,fq1,library\ns,a.fq,"x\tSM:y"', r"row 2, column library: 'x\tSM:y' will not do"),
        ('sample,fq1,notes\ns,a.fq,"cold\nt,b.fq,', "row 2: a quotation mark is not closed"),
        ("sample,fq1,platform\ns,a.fq,NovaSeq", "row 2, column platform: 'NovaSeq' will not do"),
        ("sample,fq1,shards\ns,a.fq,0", "row 2, column shards: '0' will not do"),
        ("sample,fq1,shards\ns,a.fq,2\ns,b.fq,3", "row 3, column shards: an earlier row gives 2"),
        ("s,a.fq,b.fq", "no row has the headings sample and fq1"),
        ("sample,fq1\n", "lists no samples"),
        ("sample,fq1,notes\ns,a.fq,é".encode("cp1252"), "is not UTF-8 text"),
    ],
)
def test_a_fault_in_the_sheet_is_placed(load, sheet, message):
    with pytest.raises(JaxalignError) as raised:
        load(sheet)
    assert str(raised.value).startswith("sheet")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"devcie": "gpu"}, "key devcie: there is no such key; did you mean device"),
        ({"device": "cuda"}, "key device: 'cuda' will not do"),
        ({"shards": 1.5}, "key shards: 1.5 will not do"),
        ({"mark_duplicates": "maybe"}, "key mark_duplicates: 'maybe' will not do"),
        ({"reference": None}, "key reference: is empty"),
        ({"reference": "x.fa"}, "key reference: there is no file"),
        ({"index": "x"}, "key index: there is no file 'x.jxi'"),
        ({"extra": "--sensitiv3"}, "key extra: unrecognized arguments"),
        ({"extra": "-I 900 -X 500"}, "key extra: -I 900 is more than -X 500"),
        ({"extra": "--rg-id x"}, "key extra: the workflow itself decides read groups"),
        ({"extra": "-U a.fq"}, "key extra: the workflow itself decides unpaired"),
        ({"extra": "--local; touch x"}, "key extra: unrecognized arguments"),
        ({"extra": "--compression-level 10"}, "key extra: --compression-level 10 is out of range"),
        ({"extra": "--bam-index csi"}, "key extra: the workflow itself decides bam index"),
        ({"extra": "--local please"}, "'please' would be some"),
        ({"extra": "-X\N{NO-BREAK SPACE} 500"}, "not a number"),
        ({"extra": "--seed\N{NO-BREAK SPACE} 5"}, "key extra: unrecognized arguments"),
        ({"extra": "--version"}, "key extra: with --help or --version nothing is aligned"),
        ({"extra": "'--local"}, "key extra: No closing quotation"),
    ],
)
def test_a_fault_in_the_config_names_its_key(load, config, message):
    with pytest.raises(JaxalignError) as raised:
        load(**config)
    assert message in str(raised.value)


@pytest.mark.parametrize("heading", ["library_id", "Library ID", "LibraryName", "lib", "LB"])
def test_the_library_may_have_other_headings(load, heading):
    sample = load(f"sample,fq1,{heading},library_type\ns,a.fq,x,WGS").samples["s"]
    assert sample.read_groups == [["s.1", "SM:s", "LB:x", "PL:ILLUMINA"]]


@pytest.mark.parametrize("name", ["a.fq", "folder/../a.fq", "soft.fq", "hard.fq", "here/a.fq"])
def test_one_file_cannot_be_two_samples(load, tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "here").symlink_to(tmp_path)
    (tmp_path / "soft.fq").symlink_to("a.fq")
    (tmp_path / "hard.fq").hardlink_to(tmp_path / "a.fq")
    with pytest.raises(JaxalignError, match=r"row 3, column fq1: sample s already has this file, as a\.fq"):
        load(f"sample,fq1\ns,a.fq\nt,{name}")


def test_a_note_that_starts_with_a_hash_drops_no_sample(load, warnings):
    sheet = "note,sample,fq1\n#2,s,a.fq\n# redone, as it was, alas, poor\n,#t,b.fq\nok,u,c.fq"
    assert list(load(sheet).samples) == ["s", "u"]
    assert [warning.split(",")[1] for warning in warnings] == [" row 2 is aligned", " row 4 is left out"]


@pytest.mark.parametrize(
    ("extra", "for_shards", "for_merge"),
    [
        ("", "", ""),
        ("--local --tmp-dir 'a b' -X 900", "--local -X 900", "--tmp-dir 'a b'"),
        ("--compression-level=9 -t -a --tmp x", "-t -a", "--compression-level=9 --tmp x"),
        ("--quiet --debug-read r", "--quiet --debug-read r", "--quiet"),
        ("--umi name", "--umi name", ""),  # the shards' headers tell the merge
    ],
)
def test_the_merge_gets_the_extra_options_that_it_takes(extra, for_shards, for_merge):
    assert shared_out(extra) == (for_shards, for_merge)


def test_values_may_be_typed_as_text(load):
    assert load(device="GPU", shards="3", multiqc="false") == load(device="gpu", shards=3, multiqc=False)


def test_an_index_takes_the_references_place(load):
    for name in "made", "made.jxi":
        settings = load(index=name)
        assert (settings.index, settings.reference) == ("made.jxi", None)


def test_the_sheets_shards_come_before_the_configs(load):
    settings = load("sample,fq1,shards\ns,a.fq,\ns,b.fq,4.0\nt,c.fq,", shards=2)
    assert [settings.shards_of(name) for name in "st"] == [4, 2]


def test_a_module_may_share_its_config_and_have_its_reads_made(load):
    settings = load("sample,fq1\ns,trimmed/s.fq", is_module=True, adapters="AGATC")
    assert settings.samples["s"].lanes[0].files == ("trimmed/s.fq",)


@pytest.mark.parametrize(("name", "jax"), [("cpu", "jax"), ("cuda12", "jax[cuda12]")])
def test_the_environments_hold_the_packages_dependencies(name, jax):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [extra for extra in project["optional-dependencies"].get(name, []) if extra != jax]
    wanted = sorted(project["dependencies"] + extras, key=str.lower)
    listed = yaml.safe_load((CHECKOUT / "envs" / f"{name}.yaml").read_text())["dependencies"][-1]["pip"]
    assert listed == [dependency.replace("jax>", f"{jax}>") for dependency in wanted]


def test_split_and_trimming_reach_the_shards_and_are_checked_with_extra(load):
    assert load().extra == "--trim-adapters"
    assert load(trim_adapters=False).extra == ""
    extra = load(split=True, extra="--no-rescue").extra
    assert shared_out(extra) == ("--split --trim-adapters --no-rescue", "")
    with pytest.raises(JaxalignError, match="--split cannot go with -k"):
        load(split=True, extra="-k 2")


def test_the_files_beside_the_reference_are_inputs(load, tmp_path):
    assert (load().reference_files, load().alt_files) == (["ref.fa"], [])
    for name in "ref.fa.64.alt", "ref.fa.64.ann", "made.alt":
        (tmp_path / name).touch()
    assert load().alt_files == ["ref.fa.64.alt"]
    assert load(index="made").alt_files == ["made.alt"]
    of_bwa = load(reference="ref.fa.64.ann")
    assert of_bwa.reference_files == ["ref.fa.64.pac", "ref.fa.64.ann", "ref.fa.64.amb"]
    assert of_bwa.alt_files == ["ref.fa.64.alt"]
