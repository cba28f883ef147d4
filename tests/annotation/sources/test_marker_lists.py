"""One list of markers, in each layout that people have."""

import json

import numpy as np
import pandas as pd
import pytest

from denota import DenotaError
from denota.annotation.sources.markers.model import marker_model
from denota.annotation.sources.markers.reading import read_markers

PLAIN = {"B cell": ["MS4A1", "CD79A"], "NK": ["NKG7", "GNLY", "KLRD1"], "CD14+ Mono": ["LYZ", "HLA-DRA"]}
SIGNS = {name: dict.fromkeys(genes, 1) for name, genes in PLAIN.items()}
WITH_NEGATIVE = SIGNS | {"NK": SIGNS["NK"] | {"CD3D": -1}}
PAIRS = [(name, gene) for name, genes in PLAIN.items() for gene in genes]
LONG = "".join(f"{name},{gene}\n" for name, gene in PAIRS)
BY_ROW = "".join(",".join([name, *genes]) + "\n" for name, genes in PLAIN.items())
BY_COLUMN = "B cell,NK,CD14+ Mono\nMS4A1,NKG7,LYZ\nCD79A,GNLY,HLA-DRA\n,KLRD1,\n"

FILES = {
    "long.csv": "cell_type,gene\n" + LONG,
    "title.csv": "Table S2. Markers\n\nCell Type;Marker\n" + LONG.replace(",", ";") + ";\n",
    "letter_case.csv": "cell_type,gene\n" + LONG.replace("NK,GNLY", "nk,GNLY"),
    "headless.csv": LONG,
    "gene_first.tsv": "gene\tcluster\n" + "".join(f"{gene}\t{name}\n" for name, gene in PAIRS),
    "merged_cells.csv": "type,gene\nB cell,MS4A1\n,CD79A\nNK,NKG7\n,GNLY\n,KLRD1\nCD14+ Mono,LYZ\n,HLA-DRA\n",
    "in_one_field.csv": 'type,markers\nB cell,"MS4A1, CD79A"\nNK,NKG7 GNLY KLRD1\nCD14+ Mono,LYZ/HLA-DRA\n',
    "unquoted.csv": "type,markers\n" + BY_ROW,
    "numbered.csv": "type,marker 1,marker 2,marker 3\n" + BY_ROW,
    "by_row.csv": BY_ROW,
    "by_column.csv": BY_COLUMN,
    "from_r.csv": '"","B cell","NK","CD14+ Mono"\n"1","MS4A1","NKG7","LYZ"\n"2","CD79A","GNLY","HLA-DRA"\n'
    '"3",NA,"KLRD1",NA\n',
    "matrix.csv": "Gene,B cell,NK,CD14+ Mono\n"
    + "".join(",".join([gene, *(str(int(name == it)) for it in PLAIN)]) + "\n" for name, gene in PAIRS),
    "sets.gmt": "".join("\t".join([name, "a description", *genes]) + "\n" for name, genes in PLAIN.items()),
    "plain.json": json.dumps(PLAIN),
    "plain.yaml": "B cell: [MS4A1, CD79A]\nNK:\n  - NKG7\n  - GNLY\n  - KLRD1\nCD14+ Mono: LYZ, HLA-DRA\n",
}
NEGATIVE_FILES = {
    "suffix.csv": "type,gene\n" + LONG + "NK,CD3D-\n",
    "prefix.csv": BY_COLUMN + ",-CD3D,\n",
    "sign.csv": "type,gene,direction\n" + LONG.replace("\n", ",positive\n") + "NK,CD3D,negative\n",
    "sides.json": json.dumps(PLAIN | {"NK": {"positive": PLAIN["NK"], "negative": ["CD3D"]}}),
    "weights.json": json.dumps(WITH_NEGATIVE),
    "sctype.csv": "tissueType,cellName,geneSymbolmore1,geneSymbolmore2,shortName\n"
    'Immune system,B cell,"MS4A1,CD79A",,B\nImmune system,NK,"NKG7, GNLY,KLRD1",CD3D,NK\n'
    'Immune system,CD14+ Mono,"LYZ,HLA-DRA",,Mono\n',
}


@pytest.mark.parametrize("name", [*FILES, *NEGATIVE_FILES])
def test_each_layout_gives_the_same_lists(tmp_path, name):
    (tmp_path / name).write_text((FILES | NEGATIVE_FILES)[name])
    assert read_markers(tmp_path / name).signs == (SIGNS if name in FILES else WITH_NEGATIVE)


def test_frames_and_workbooks_give_the_same_lists(tmp_path):
    wide, long = pd.DataFrame.from_dict(PLAIN, "index"), pd.DataFrame(PAIRS, columns=["cell type", "gene"])
    listed = pd.DataFrame({"type": list(PLAIN), "genes": list(PLAIN.values())})
    for frame in (wide, wide.T, long, long.set_index("cell type"), listed):
        assert read_markers(frame).signs == SIGNS
    for frame in (wide, wide.T, long):
        frame.to_excel(tmp_path / "m.xlsx")
        assert read_markers(tmp_path / "m.xlsx").signs == SIGNS
    with pd.ExcelWriter(tmp_path / "sheets.xlsx") as book:
        for name, genes in PLAIN.items():
            pd.DataFrame({"p_val": 0.0, "avg_log2FC": 2.0}, genes).to_excel(book, sheet_name=name)
    assert read_markers(tmp_path / "sheets.xlsx").signs == SIGNS


@pytest.mark.parametrize("tool", ["seurat", "scanpy"])
def test_a_ranking_gives_its_significant_raised_genes(tmp_path, tool):
    folds = np.r_[np.linspace(3, 1, 30), -2, 3.5]
    table = pd.DataFrame({"fold": np.tile(folds, 2), "p": np.tile(np.r_[np.full(31, 1e-9), 0.9], 2)})
    table = table.assign(group=np.repeat([0, 1], 32), gene=[f"G{number}" for number in range(64)])[::-1]
    if tool == "seurat":
        table = (
            table.assign(p_val=0.0, **{"pct.1": 0.9, "pct.2": 0.1}).set_index(table["gene"] + ".1").rename_axis(None)
        )
        table.rename(columns={"fold": "avg_log2FC", "p": "p_val_adj", "group": "cluster"}).to_csv(tmp_path / "m.csv")
    else:
        table = table.assign(scores=table["fold"] * 5)
        names = {"fold": "logfoldchanges", "p": "pvals_adj", "gene": "names"}
        table.rename(columns=names).to_csv(tmp_path / "m.csv", sep=";", decimal=",", index=False)
    expected = {str(group): {f"G{32 * group + place}": 1 for place in range(20)} for group in (0, 1)}
    assert read_markers(tmp_path / "m.csv").signs == expected


def test_databases_are_read_by_their_own_columns_and_cut_to_a_tissue(tmp_path):
    cellmarker = "species,tissue_class,tissue_type,cell_type,cell_name,marker,Symbol\n" + "".join(
        f"Human,Blood,Peripheral blood,Normal cell,{name},protein,{gene}\n" for name, gene in PAIRS
    )
    cellmarker += "Mouse,Blood,Blood,Normal cell,NK,x,Nkg7\nHuman,Blood,Blood,Cancer cell,NK,x,MKI67\n"
    cellmarker += "Human,Liver,Liver,Normal cell,Hepatocyte,Albumin,ALB\n"
    panglao = "species\tofficial gene symbol\tcell type\tnicknames\tcanonical marker\torgan\tsensitivity_human\n"
    panglao += "".join(f"Mm Hs\t{gene}\t{name}\tA|B\t1\tBlood\t0.5\n" for name, gene in PAIRS)
    panglao += "Hs\tALB\tHepatocyte\tNA\tNA\tLiver\tNA\n"
    for text in (cellmarker, panglao):
        (tmp_path / "m.txt").write_text(text)
        assert read_markers(tmp_path / "m.txt", "blood").signs == SIGNS
        assert read_markers(tmp_path / "m.txt").signs == SIGNS | {"Hepatocyte": {"ALB": 1}}
        with pytest.raises(DenotaError, match=r"does not have 'Lung'.*'Liver'"):
            read_markers(tmp_path / "m.txt", "Lung")


def test_subtypes_inherit_their_parents_markers():
    subtypes = [{"name": name, "markers": [{"genes": [f"{name}+", "MS4A1-"]}]} for name in ("CD4", "CD8A")]
    pegasus = {
        "title": "Blood",
        "cell_types": [
            {"name": "T", "markers": [{"genes": ["CD3D+"], "weight": 1.0}], "subtypes": {"cell_types": subtypes}},
            {"name": "B", "markers": [{"genes": ["MS4A1+"]}]},
        ],
    }
    saved, _ = marker_model(pegasus)
    signs = pd.DataFrame(np.sign(saved.method_arrays["weights"]), saved.state["types"], saved.state["genes"])
    assert signs.loc["CD4"].to_dict() == {"CD4": 1, "MS4A1": -1, "CD3D": 1, "CD8A": 0}
    assert saved.state["hierarchy"]["parents"] == {"CD4": "T", "CD8A": "T"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.csv", "", "at least one gene"),
        ("m.csv", "MS4A1\nCD79A\n", "at least one gene"),
        ("m.csv", "type,gene\nB,MS4A1\nB,CD79A\n", "has 1: 'B'"),
        ("m.csv", ",p_val,avg_log2FC\nMS4A1,0,2\n", "for which types"),
        ("m.csv", "gene,B,T\nMS4A1,5.5,0\nCD3D,0.1,4\n", "`fit_profiles`"),
        ("m.json", '{"B": ["MS4A1"', "not valid JSON"),
        ("m.json", '["MS4A1"]', "each type its genes"),
        ("m.yaml", "B: &genes [MS4A1, *genes]\nT: [CD3D]", "not valid YAML"),
    ],
)
def test_a_bad_list_gets_a_message_that_names_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(DenotaError, match=cause):
        marker_model(tmp_path / name)
