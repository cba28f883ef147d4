import csv

import numpy as np
import pandas as pd
import pytest
from files import write_triplet
from simulated import simulate

from denota import DenotaError
from denota.io.labels.barcodes import join_barcodes
from denota.io.labels.reading import read_labels
from denota.io.reading import open_cells

DATA = simulate(8, genes=40)
CELLS = open_cells(DATA)
NAMES = ["Naïve T", "CD4/CD8, mixed", "Unknown", "NA", "Müller", "-/- B", "Naïve T", "3"]
TABLE = pd.DataFrame({"barcode": DATA.obs_names, "cell type": NAMES}).iloc[::-1]
CSV = TABLE.to_csv(index=False, lineterminator="\n")


def labels(folder, contents, cells=CELLS, **options):
    (folder / "labels.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return read_labels(folder / "labels.csv", cells, **options).values.tolist()


WAYS = {
    "plain": CSV,
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "UTF-16": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "semicolons": TABLE.to_csv(index=False, sep=";"),
    "no header": TABLE.to_csv(index=False, header=False),
    "R's write.table": TABLE.set_index("barcode").to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_ALL),
    "row numbers and other columns": TABLE.assign(nUMI=range(100, 108), donor="a").to_csv(),
    "labels first": TABLE.iloc[:, ::-1].to_csv(index=False),
    "title and notes": f"Table S1,\nExported,today\n\n{CSV}\nSee the methods.\n",
    "other cells first": CSV.replace("\n", "\nAAAAAAAACCCCCCCC-1,Other\n", 1),
    "R's dots": CSV.replace("-1,", ".1,"),
    "no suffix": CSV.replace("-1,", ","),
    "stray spaces": CSV.replace("Naïve T", " Nai\u0308ve\xa0 T ", 1),
    "guarded": CSV.replace(",-/-", ",'-/-"),
    "a row twice": CSV + CSV.split("\n")[1],
}


@pytest.mark.parametrize("way", WAYS)
def test_labels_are_joined_by_barcode_however_they_were_saved(tmp_path, way):
    assert labels(tmp_path, WAYS[way]) == NAMES


def test_a_workbook_with_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Legend": ["see the next sheet"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="Cells", startrow=2, startcol=1, index=False)
        book.sheets["Cells"]["A1"] = "Table S1"
    assert read_labels(tmp_path / "a.xlsx", CELLS).values.tolist() == NAMES


def test_rs_missing_value_is_not_the_type_named_na(tmp_path):
    contents = TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('"Unknown"', "NA")
    assert labels(tmp_path, contents)[2:4] == [np.nan, "NA"]


def test_numbers_are_the_same_labels_from_anywhere(tmp_path):
    numbers = [10, 2, np.nan, 1, 2, 2, 10, 1]
    expected = ["10", "2", np.nan, "1", "2", "2", "10", "1"]
    series = pd.Series(numbers, DATA.obs_names)
    assert labels(tmp_path, series.to_csv(na_rep="NA")) == expected
    for source in (numbers, np.array(numbers), series[::-1], series.astype("Int64"), series.reset_index(drop=True)):
        values = read_labels(source, CELLS).values
        assert (values.tolist(), values.categories.tolist()) == (expected, ["1", "2", "10"])


def test_cells_are_known_by_sample_and_barcode(tmp_path):
    for sample in "ab":
        write_triplet(DATA, tmp_path / "run", f"{sample}_")
    cells = open_cells(tmp_path / "run")
    table = pd.concat([TABLE.assign(sample="b", **{"cell type": "B"}), TABLE.assign(sample="a")])
    assert labels(tmp_path, table.to_csv(index=False), cells) == NAMES + ["B"] * 8
    merged = table.assign(barcode=table.pop("sample") + "_" + table["barcode"])
    assert labels(tmp_path, merged.to_csv(index=False), cells) == NAMES + ["B"] * 8


def test_suffixes_match_only_where_there_is_no_doubt():
    assert join_barcodes(["AC-1", "GT-1", "TT-1", "TT-2"], ["AC-2", "GT", "TT"])[0].tolist() == [-1, 1, -1, -1]
    assert join_barcodes(["AC", "GT", "1A-1"], ["AC-1", "AC-2", "GT.1", "X1A.1"])[0].tolist() == [-1, 2, 3]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (TABLE[["cell type"]].to_csv(index=False), "never by position"),
        (CSV.replace("-1,", "-2,"), "No column"),
        (CSV + f"{DATA.obs_names[0]},B\n", "more than one label"),
        (CSV.replace('"', ""), "ragged"),
        (CSV[: CSV.rindex(",")], "truncated"),
        (TABLE.assign(label="x").to_csv(), "'cell type', 'label'.*`label_column=`"),
        ("", "empty"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, contents, message):
    with pytest.raises(DenotaError, match=message):
        labels(tmp_path, contents)


def test_columns_are_chosen_by_name_and_listed_when_missing(tmp_path):
    assert labels(tmp_path, TABLE.assign(label="x").to_csv(), column="Cell_Type") == NAMES
    assert read_labels("cell_type", CELLS).values.tolist() == DATA.obs["cell_type"].tolist()
    with pytest.raises(DenotaError, match=r"neither a file nor a column.*'cell_type', 'batch'"):
        read_labels("celltype", CELLS)
    with pytest.raises(DenotaError, match="do not fit the 8 cells"):
        read_labels(["a", "b"], CELLS)


STUDY_BARCODES = {
    "aggregated": lambda number, barcode: f"{barcode[:-1]}{number}",
    "merged in Seurat": lambda number, barcode: f"{barcode}_{number}",
    "prefixed": lambda number, barcode: f"donor{number}_{barcode}",
    "plain": lambda number, barcode: barcode,
}


@pytest.mark.parametrize("spell", STUDY_BARCODES.values(), ids=STUDY_BARCODES)
def test_a_study_s_table_labels_all_its_samples_or_one(tmp_path, spell):
    first, second = (simulate(30, genes=40, seed=seed) for seed in (1, 2))
    second.obs_names = [first.obs_names[5], *second.obs_names[1:]]  # by chance
    rows = []
    for number, adata in enumerate([first, second], 1):
        write_triplet(adata, tmp_path / "runs" / f"s{number}")
        rows += [(spell(number, name), f"s{number}", f"{number}:{at}") for at, name in enumerate(adata.obs_names)]
    table = pd.DataFrame(rows, columns=["barcode", "sample", "label"])
    text = table.to_csv(index=False)
    assert labels(tmp_path, text, open_cells(tmp_path / "runs")) == table["label"].tolist()
    assert labels(tmp_path, text, open_cells(tmp_path / "runs" / "s2")) == table["label"].tolist()[30:]


@pytest.mark.parametrize("shared", [3, 30], ids=["by chance", "as on plates"])
def test_a_label_never_reaches_another_sample_s_cell(tmp_path, shared):
    adata, other = simulate(60, genes=40), simulate(30, seed=1).obs_names
    own = [*adata.obs_names[:shared], *other[shared:]]
    adata.obs_names = [*("A_" + adata.obs_names[:30]), *(f"B_{name}" for name in own)]
    table = pd.DataFrame({"barcode": adata.obs_names[30:55], "label": "of B"})
    assert (
        labels(tmp_path, table.to_csv(index=False), open_cells(adata)) == [np.nan] * 30 + ["of B"] * 25 + [np.nan] * 5
    )


def test_merged_cells_take_their_labels_by_sample_and_barcode(tmp_path):
    adata = simulate(60, genes=40)
    bare = [*adata.obs_names[:57], *adata.obs_names[:3]]
    table = pd.DataFrame({"barcode": bare, "sample": ["A"] * 30 + ["B"] * 30, "label": list(map(str, range(60)))})
    adata.obs_names = list(table["sample"] + "_" + table["barcode"])
    assert labels(tmp_path, table[::-1].to_csv(index=False), open_cells(adata)) == table["label"].tolist()


def test_samples_are_not_taken_for_labels_that_are_missing(tmp_path):
    with pytest.raises(DenotaError, match="no column of labels"):
        labels(tmp_path, TABLE.assign(**{"sample": "a", "cell type": ""}).to_csv(index=False))


def plates(names):
    """Twelve wells on each plate, and their table."""
    adata = simulate(12 * len(names), genes=40)
    wells = [f"{row}{number}" for row in "ABC" for number in range(1, 5)] * len(names)
    adata.obs = adata.obs.assign(plate=np.repeat(names, 12), batch=1)
    table = pd.DataFrame({"well": wells, "plate": adata.obs["plate"].to_numpy()})
    adata.obs.index = wells
    return adata, table.assign(label=table["plate"].astype(str) + ":" + table["well"])


@pytest.mark.parametrize("order", ["the same", "plates swapped", "shuffled"])
@pytest.mark.parametrize(
    ("heading", "names"), [("plate", ["P1", "P2"]), ("Plate_ID", [1, 2]), ("library", ["P1", "P2"])]
)
def test_wells_are_joined_with_their_plates(tmp_path, heading, names, order):
    adata, table = plates(names)
    rows = {"the same": table, "plates swapped": table.iloc[np.roll(np.arange(24), 12)]}
    text = rows.get(order, table.sample(frac=1, random_state=0)).rename(columns={"plate": heading}).to_csv(index=False)
    assert labels(tmp_path, text, open_cells(adata)) == table["label"].tolist()
    assert labels(tmp_path, text, open_cells(plates(names[1:])[0])) == table["label"].tolist()[12:]


def test_another_plate_s_wells_label_nothing(tmp_path):
    first = plates(["P1"])[1]
    with pytest.raises(DenotaError, match=r"has wells of 'P1'.*has those of 'P2'"):
        labels(tmp_path, first.to_csv(index=False), open_cells(plates(["P2"])[0]))
    both = open_cells(plates(["P2", "P1"])[0])
    with pytest.raises(DenotaError, match="need a column 'sample' or 'plate'"):
        labels(tmp_path, first.drop(columns="plate").to_csv(index=False), both)
    assert labels(tmp_path, first.to_csv(index=False), both) == [np.nan] * 12 + first["label"].tolist()


def test_repeated_barcodes_in_another_order_of_any_shared_column_are_refused(tmp_path):
    adata, table = plates(["early", "late"])
    adata.obs = adata.obs.rename(columns={"plate": "stage"})
    text = table.iloc[np.roll(np.arange(24), 12)].rename(columns={"plate": "stage"}).to_csv(index=False)
    with pytest.raises(DenotaError, match="another order of 'stage'"):
        labels(tmp_path, text, open_cells(adata))


def test_samples_with_leading_zeros_keep_their_wells(tmp_path):
    adata, table = plates(["01", "02"])
    adata.obs = adata.obs.rename(columns={"plate": "sample"})
    text = table[::-1].rename(columns={"plate": "sample"}).to_csv(index=False)
    assert labels(tmp_path, text, open_cells(adata)) == table["label"].tolist()


def test_placeholders_are_unlabelled_in_a_reference_and_counted():
    given = ["B", "Unknown", "NA", "unassigned", "T", "UNKNOWN", "unknown T", "B"]
    read = read_labels(given, CELLS, keep_unknown=False)
    assert read.values.value_counts().to_dict() == {"B": 2, "T": 1, "unknown T": 1}
    assert "the 4 cells" in read.decisions[0]
    assert read_labels(given, CELLS).values.tolist() == given
    with pytest.raises(DenotaError, match="keep_unknown=True"):
        read_labels(["NA"] * 8, CELLS, keep_unknown=False)


def test_two_columns_of_one_heading_are_an_error_unless_they_agree(tmp_path):
    twice = pd.concat([TABLE, TABLE["cell type"].str.upper()], axis=1).to_csv(index=False)
    for options in ({}, {"column": "cell type"}):
        with pytest.raises(DenotaError, match=r"'cell type \(column 2\)', 'cell type \(column 3\)'"):
            labels(tmp_path, twice, **options)
    assert labels(tmp_path, twice, column="cell type (column 2)") == NAMES
    assert labels(tmp_path, pd.concat([TABLE, TABLE], axis=1).to_csv(index=False)) == NAMES
