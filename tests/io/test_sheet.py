import numpy as np
import pandas as pd
import pytest
from simulated import simulate

from denota import DenotaError
from denota.io.reading import open_cells
from denota.io.sheet import join_sheet

CLEAN = "sample,donor,treatment,age\nS1,d1,ctrl,30.5\nS2,d1,stim,30.5\nS3,d2,ctrl,41\n"


def cells_of(**columns):
    data = simulate(6)
    data.obs = pd.DataFrame(columns or {"sample": ["S2", "S1", "S3"] * 2}, data.obs_names)
    return open_cells(data)


@pytest.fixture
def join(tmp_path):
    def joined(text, cells=None, sample=None):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return join_sheet(cells or cells_of(), tmp_path / "sheet.csv", sample)

    return joined


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "Study 7,,,\nMade in May, by the core\n,,,\n" + CLEAN + "Three samples in all\n",
        "# a comment\n#" + CLEAN,
        CLEAN.replace("S", "s").replace("s3,d2,ctrl", "s03, d2 ,ctrl "),
        CLEAN.replace("S1", "S1.h5ad") + "S3,d2,ctrl,41\n",
        '"donor","treatment","age"\n"S1","d1","ctrl",30.5\n"S2","d1","stim",30.5\n"S3","d2","ctrl",41\n',
        "donor,treatment,age,library\nd2,ctrl,41,S3\nd1,ctrl,30.5,S1\nd1,stim,30.5,S2\n",
    ],
)
def test_a_sheet_is_joined_by_name_however_it_was_saved(join, text):
    joined = join(text)
    assert joined.columns == ("donor", "treatment", "age")
    assert list(joined.cells.obs["treatment"]) == ["stim", "ctrl", "ctrl"] * 2
    assert list(joined.cells.obs["age"]) == [30.5, 30.5, 41] * 2
    assert list(joined.cells.obs["donor"]) == ["d1", "d1", "d2"] * 2


def test_a_data_frame_is_joined_by_its_index_and_the_data_is_unchanged():
    cells = cells_of()
    joined = join_sheet(cells, pd.DataFrame({"dose": [3, 1, 2]}, ["S3", "S1", "S2"]))
    assert list(joined.cells.obs["dose"]) == [2, 1, 3] * 2
    assert list(cells.obs) == ["sample"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("S3", "S4"), "no row for these samples .*'S3'.* lacks these samples .*'S4'"),
        (CLEAN + "S4,d2,stim,41\n", "lacks these samples .*'S4'"),
        (CLEAN + "S3,d2,stim,41\n", "different rows for one sample: 'S3'"),
        (CLEAN + ",d2,stim,41\n", "nothing under 'sample'"),
        (CLEAN.replace("age", "donor"), "more than one column headed 'donor'"),
        (CLEAN.replace("stim", "stim, 6 h"), "more fields"),
        (CLEAN.replace("S", "T"), "No column .* 'S1'"),
        ("", "needs a row of headings"),
        (CLEAN.partition("\n")[2], "'S1'"),
    ],
)
def test_a_fault_is_named(join, text, message):
    with pytest.raises(DenotaError, match=message):
        join(text)


def test_numbered_samples_are_not_taken_for_clusters_or_doses(join):
    cells = cells_of(leiden=[1, 2, 3] * 2, donor=[3, 3, 1, 1, 2, 2])
    assert list(join("dose,donor\n2,01\n3,02\n1,03\n", cells).cells.obs["dose"]) == [1, 1, 2, 2, 3, 3]


def test_the_sample_may_be_a_column_of_the_sheet_and_a_second_join_changes_nothing(join):
    once = join(CLEAN, sample="donor")
    twice = join(CLEAN, once.cells, sample="donor")
    assert (once.key, twice.key) == ("sample", "sample")
    pd.testing.assert_frame_equal(once.cells.obs, twice.cells.obs)


def test_a_column_that_the_sheet_contradicts_is_kept_under_another_name(join):
    obs = join(CLEAN, cells_of(sample=["S1", "S2", "S3"] * 2, treatment="old")).cells.obs
    assert (set(obs["treatment"]), set(obs["treatment_in_file"])) == ({"ctrl", "stim"}, {"old"})


def test_values_that_differ_in_case_are_one_and_missing_ones_are_missing(join):
    obs = join("sample,sex,age,code\nS1,F,NA,007\nS2,f,3,08\nS3,F,,9\n").cells.obs
    assert set(obs["sex"]) == {"F"}
    np.testing.assert_array_equal(obs["age"][:3], [3, np.nan, np.nan])
    assert list(obs["code"][:3]) == ["08", "007", "9"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0.5;1,250.5;3", [0.5, 1250.5, 3]),
        ("0,5;1.250,5;3", [0.5, 1250.5, 3]),
        ("0,5;1 250;3", [0.5, 1250, 3]),
        ("1,250;2;3", ["1,250", "2", "3"]),
        ("1.1;1.10;3", ["1.1", "1.10", "3"]),
    ],
)
def test_numbers_are_read_where_their_signs_leave_no_doubt(join, typed, meant):
    rows = "".join(f"S{number};{text}\n" for number, text in enumerate(typed.split(";"), 1))
    assert list(join(f"sample;dose\n{rows}", cells_of(sample=["S1", "S2", "S3"] * 2)).cells.obs["dose"][:3]) == meant
