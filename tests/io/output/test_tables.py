import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import simulate

from denota.io.output.tables import cell_names, distinct, with_sample, write_table
from denota.io.reading import open_cells


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["a", "a.1", "a.2", "a.1.1", "b"])))
def test_names_become_distinct_and_the_first_of_each_stays(names):
    result = distinct(names)
    assert len(set(result)) == len(names)
    assert all(result[names.index(name)] == name for name in names)


def repeating(column):
    adata = simulate(20)
    adata.obs[column] = ["left"] * 10 + ["right"] * 10
    adata.obs.index = [f"cell{number % 10}" for number in range(20)]
    return open_cells(adata)


def test_types_named_like_a_heading_do_not_repeat_it(tmp_path):
    cells = repeating("sample")
    table = pd.DataFrame(0.5, cells.obs.index.rename("barcode"), ["sample", "barcode"])
    write_table(with_sample(table, cells), tmp_path / "table.csv", index=True)
    lines = (tmp_path / "table.csv").read_text().splitlines()
    assert lines[:2] == ["barcode,sample,sample.1,barcode.1", "cell0,left,0.5,0.5"]


@pytest.mark.parametrize("column", ["sample", "orig.ident"])
def test_repeated_barcodes_get_their_sample(column):
    cells = repeating(column)
    table = with_sample(pd.DataFrame({"x": 0, "barcode": ["cell3"] * 2, "y": 1}), cells, np.array([13, 3]))
    assert list(table) == ["x", "barcode", "sample", "y"]
    assert table["sample"].tolist() == ["right", "left"]
    assert with_sample(table, cells, np.array([13, 3])) is table
    assert cell_names(cells)[[3, 13]].tolist() == ["left_cell3", "right_cell3"]


def test_unique_barcodes_stay_as_they_are():
    cells = repeating("sample").subset(np.arange(5, 15))
    table = cells.obs[[]]
    assert with_sample(table, cells) is table
    assert cell_names(cells).equals(cells.obs.index)
