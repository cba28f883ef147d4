import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from files import dense
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from simulated import simulate

from denota import DenotaError
from denota.io import streams, text
from denota.io.labels.reading import read_labels
from denota.io.output.tables import unguard, write_table
from denota.io.reading import open_cells
from denota.options import ReadOptions

TABLE = simulate(12, genes=40, depth=80).to_df().astype(int).T
TABLE.iloc[30, 3] = 1234
CSV, TSV = TABLE.to_csv(lineterminator="\n"), TABLE.to_csv(sep="\t", lineterminator="\n")
SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def opened(folder, contents, genes=(), **options):
    (folder / "table.txt").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return open_cells(folder / "table.txt", ReadOptions(**options), genes=genes)


def assert_is_table(cells):
    assert cells.obs.index.tolist() == TABLE.columns.tolist()
    assert cells.var.index.tolist() == TABLE.index.tolist()
    assert_array_equal(dense(cells), TABLE.T)


WAYS = {
    "R's write.table": TABLE.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "aligned": TABLE.to_string(),
    "cells in rows": TABLE.T.to_csv(),
    "Excel's UTF-8": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": TSV.replace("\n", "\r\n").encode("utf-16"),
    "Windows with a title": f"Größe{',' * 12}\n{',' * 12}\n{CSV}".encode("cp1252"),
    "old Mac": CSV.replace("\n", "\r"),
    "decimal commas": TABLE.astype(float).to_csv(sep=";", decimal=","),
    "thousands commas": CSV.replace(",1234", ',"1,234"'),
    "thousands points": TABLE.to_csv(sep=";").replace(";1234", ";1.234"),
    "exponents": TABLE.astype(float).to_csv(float_format="%.6e"),
    "all quoted": TABLE.to_csv(quoting=csv.QUOTE_ALL),
    "spaces": CSV.replace(",", ", "),
    "trailing separators": CSV.replace("\n", ",\n") + ",,,\n\n",
    "trailing separators but for the header": TSV.replace("\n", "\t\n").replace("\t\n", "\n", 1),
    "GEO's remarks": f"!Series_title\tA study\n!begin\n{TSV}!end\n",
    "a commented header": f"# made by a pipeline\n#gene{TSV}",
    "sep line": f"sep=;\n{TABLE.to_csv(sep=';')}",
    "totals": pd.concat([TABLE, TABLE.sum().to_frame("Total").T]).assign(Total=5).to_csv(),
    "blanks for zeros": TABLE.astype(str).replace("0", "").to_csv(),
    "row numbers": TABLE.rename_axis("gene").reset_index().to_csv(),
    "names last": TABLE.assign(**{"": TABLE.index}).to_csv(index=False),
    "featureCounts": pd.DataFrame({"Chr": "chr1", "Start": 5, "End": 900, "Length": 895}, TABLE.index)
    .join(TABLE)
    .to_csv(sep="\t", index_label="Geneid"),
    "numbers about the cells": TABLE.T.assign(label=3, nCount_RNA=TABLE.sum()).to_csv(),
    "gzip twice": gzip.compress(gzip.compress(CSV.encode())),
    "gzip": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, way):
    assert_is_table(opened(tmp_path, WAYS[way]))


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.bz2", "a.csv.xz", "a.csv.zip"])
def test_workbooks_and_other_compression(tmp_path, name):
    (TABLE.to_excel if name == "a.xlsx" else TABLE.to_csv)(tmp_path / name)
    assert_is_table(open_cells(tmp_path / name))


def test_text_beside_the_counts_becomes_metadata(tmp_path):
    types = ["T, naive", "B"] * 6
    assert opened(tmp_path, TABLE.T.assign(type=types).to_csv()).obs["type"].tolist() == types
    header, body = TSV.split("\n", 1)
    cells = opened(tmp_path, "\n".join([header, "\t".join(["type", *types]), body]))
    assert cells.obs["type"].tolist() == types
    assert_is_table(cells)


@SEEDED
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 25), st.integers(1, 25)),
    density=st.sampled_from([0, 0.1, 1]),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ","), (" ", "."), ("|", ".")]),
    digits=st.sampled_from(["%.0f", "%.1f", "%.4f", "%.3e"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    odd_name=st.sampled_from(["A,B", 'A"B', "A B", "A;B", "NA", "Å"]),
    batch=st.sampled_from([64, 2**20]),
)
def test_what_pandas_writes_is_read_back(
    tmp_path_factory, seed, shape, density, style, digits, quoting, odd_name, batch
):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(2, 3, shape) * (rng.random(shape) < density)
    table = pd.DataFrame(
        values, [f"r{n}" for n in range(shape[0] - 1)] + [odd_name], [f"c{n}" for n in range(shape[1])]
    )
    contents = table.to_csv(sep=style[0], decimal=style[1], float_format=digits, quoting=quoting, index_label="gene")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BATCH", batch)
        cells = opened(tmp_path_factory.getbasetemp(), contents, orientation="genes-by-cells", scale="counts")
    assert cells.var.index.tolist() == table.index.tolist()
    assert_array_equal(dense(cells).T, np.char.mod(digits, values).astype(float).astype(np.float32))


@SEEDED
@given(at=st.integers(0, len(CSV)), cut=st.integers(0, 40), noise=st.text('0,\t";\n-e.x#', max_size=3))
def test_a_damaged_table_is_read_or_refused_but_never_crashes(tmp_path_factory, at, cut, noise):
    try:
        cells = opened(tmp_path_factory.getbasetemp(), CSV[:at] + noise + CSV[at + cut :])
        assert dense(cells).shape == (cells.n_cells, cells.n_genes)
    except DenotaError as error:
        assert "table.txt" in str(error)
        assert error.__cause__ is None


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CSV[:-9], "truncated: line 41, which begins 'GEN39X'"),
        (CSV.replace(",1234", ",1234,5"), "line 32.*14 fields where 13"),
        (CSV.replace(",1234", ",NA"), f"line 32, column '{TABLE.columns[3]}', holds 'NA'"),
        (CSV.replace(",1234", ","), f"line 32, column '{TABLE.columns[3]}', is empty"),
        (CSV.replace(f",{TABLE.columns[3]}", ""), "header has 12 fields"),
        (CSV.split("\n")[0], "no row near its top holds numbers"),
        ("\n \n", "empty"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, contents, message):
    with pytest.raises(DenotaError, match=rf"table\.txt.*{message}"):
        opened(tmp_path, contents)


def test_three_decimals_are_not_thousands(tmp_path):
    values = TABLE.clip(upper=900) * 1.125
    assert_array_equal(
        dense(opened(tmp_path, values.to_csv(sep=";", decimal=",", float_format="%.3f"), scale="counts")), values.T
    )


def test_orientation_comes_from_names_or_is_asked_for(tmp_path):
    plain = TABLE.set_axis([f"w{n}" for n in range(12)], axis=1)
    with pytest.raises(DenotaError, match="`orientation="):
        opened(tmp_path, plain.to_csv())
    assert opened(tmp_path, plain.to_csv(), orientation="genes-by-cells").n_cells == 12
    assert opened(tmp_path, plain.to_csv(index_label="gene")).n_cells == 12
    symbols = plain.iloc[:6].set_axis(["Cd4", "Actb", "Gfap", "Snap25", "Mbp", "Alb"])
    for table, genes in [(plain, TABLE.index[:30].tolist()), (symbols, ())]:
        assert (
            opened(tmp_path, table.to_csv(), genes).n_cells == opened(tmp_path, table.T.to_csv(), genes).n_cells == 12
        )


def test_limits_on_lines_and_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 2**20)
    with pytest.raises(DenotaError, match="line 2, is past the limit"):
        opened(tmp_path, "a,b\n" + "0," * 2**21)
    monkeypatch.setattr(streams, "ALWAYS_ALLOWED", 2**19)
    with pytest.raises(DenotaError, match="expands to more than 800 times"):
        opened(tmp_path, gzip.compress(b"a,1\n" * 2**21))


@SEEDED
@given(names=st.lists(st.text("=+-@'\" ,;\t\nxé1", min_size=1, max_size=4), min_size=1, max_size=5, unique=True))
def test_written_names_are_never_formulas_and_come_back_whole(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    table = pd.DataFrame({names[0]: names, "group": pd.Categorical(names), "n": -1.5}, pd.Index(names, name="=i"))
    write_table(table, path, index=True)
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert unguard(header) == ["=i", names[0], "group", "n"]
    assert [unguard(row) for row in rows] == [[name, name, name, "-1.5"] for name in names]
    assert not any(field.lstrip(" ").startswith(tuple("=+-@\t")) for row in [header, *rows] for field in row[:3])


def test_numbers_are_written_briefly_and_missing_values_are_empty(tmp_path):
    write_table(pd.DataFrame({"p": np.float32([0.1, np.nan]), "q": [1e-300, 2], "t": [None, "a"]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "p,q,t\n0.1,1e-300,\n,2,a\n"


@pytest.mark.parametrize("name", ["RNA_snn_res.0.5", "UMAP_1", "age"])
def test_numbers_that_describe_cells_are_not_genes(tmp_path, name):
    cells = opened(tmp_path, TABLE.T.assign(**{name: -1.5}).to_csv())
    assert_is_table(cells)
    assert cells.obs[name].tolist() == [-1.5] * 12


def test_a_sheet_for_each_sample_and_a_long_table_are_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        TABLE.iloc[:, :6].to_excel(book, sheet_name="ctrl")
        TABLE.T.iloc[6:].T.to_excel(book, sheet_name="stim")
    with pytest.raises(DenotaError, match="'ctrl', 'stim'"):
        open_cells(tmp_path / "two.xlsx")
    with pytest.raises(DenotaError, match="each pair of cell and gene"):
        opened(tmp_path, TABLE.stack().rename_axis(["gene", "cell"]).rename("count").to_csv())


PANEL = simulate(40, genes=60, depth=200).to_df().astype(int).reset_index(drop=True)
IDS = np.random.default_rng(0).choice(900_000, 40, replace=False)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"Cell_Index": IDS}, {}),
        ({"Zellnummer": IDS}, {}),
        ({"n": range(40)}, {}),
        ({"cell": [f"{n}00000000000000000000{n}" for n in IDS]}, {"Blank-1": IDS % 2, "NegPrb3": IDS % 3}),
        ({"object": IDS, "x": np.arange(40) % 5, "y": np.arange(40) // 5}, {}),
        ({"name": [f"cell{n}" for n in IDS], "tile": 1 + np.arange(40) // 30}, {"east": IDS / 7, "north": -IDS}),
        ({"Cell_Index": IDS, "CD3:SK7|CD3E|AHS0033|pAbO": IDS // 100}, {}),
    ],
)
def test_ids_positions_and_controls_are_never_genes(tmp_path, before, after):
    table = pd.concat([pd.DataFrame(before), PANEL, pd.DataFrame(after)], axis=1)
    cells = opened(tmp_path, table.to_csv(index=False), orientation="cells-by-genes")
    assert_array_equal(dense(cells), PANEL)
    assert cells.obs.index.tolist() == list(map(str, next(iter(before.values()))))


@pytest.mark.parametrize("gene", ["MALAT1", "ENSG00000251562", "GEN99X"])
def test_a_first_gene_whose_counts_never_repeat_is_still_a_gene(tmp_path, gene):
    table = pd.concat([pd.DataFrame({gene: IDS}), PANEL], axis=1)
    assert opened(tmp_path, table.to_csv(index=False), orientation="cells-by-genes").n_genes == 61


def test_cosmx_cells_are_known_by_field_of_view_and_number(tmp_path):
    keys = pd.DataFrame({"fov": np.arange(40) // 10 + 1, "cell_ID": np.arange(40) % 10})
    cells = opened(tmp_path, pd.concat([keys, PANEL], axis=1).to_csv(index=False))
    real = keys[keys["cell_ID"] > 0]
    assert_array_equal(dense(cells), PANEL.loc[real.index])
    assert_array_equal(cells.obs[["fov", "cell_ID"]], real)
    assert cells.obs.index[9] == "2_1"
    real.assign(cell_type=real["fov"].map("type {}".format))[::-1].to_csv(tmp_path / "labels.csv", index=False)
    assert read_labels(tmp_path / "labels.csv", cells).values.tolist() == [f"type {fov}" for fov in real["fov"]]


@pytest.mark.parametrize("length", [1001, 1200, 1999, 5000])
def test_a_line_just_past_the_limit_is_refused_though_it_ends(tmp_path, monkeypatch, length):
    monkeypatch.setattr(text, "MAX_LINE", 1000)
    monkeypatch.setattr(text, "_BATCH", 300)
    (tmp_path / "a.csv").write_text(f"a,b\n{'1' * 1000}\n{'1' * length}\nc,d\n")
    with pytest.raises(DenotaError, match="line 3, is past the limit"):
        list(text.read_lines(tmp_path / "a.csv"))


def test_positions_alone_do_not_name_the_cells(tmp_path):
    places = pd.DataFrame({"center_x": IDS, "center_y": IDS / 7})
    cells = opened(tmp_path, pd.concat([places, PANEL], axis=1).to_csv(index=False), orientation="cells-by-genes")
    assert cells.obs.index.tolist() == list(map(str, range(40)))
    assert cells.obs["center_x"].tolist() == IDS.tolist()
