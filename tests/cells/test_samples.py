import numpy as np
import pytest
from simulated import simulate

from denota import DenotaError
from denota.cells.samples import concatenate, find_samples
from denota.io.reading import open_cells

TWO, THREE = np.repeat(["a", "b"], 30), np.tile([1, 2, 3], 20)


def cells_with(**columns):
    adata = simulate(60, genes=30)
    adata.obs = adata.obs[[]].assign(**columns)
    return open_cells(adata)


@pytest.mark.parametrize("heading", ["sample", "Sample ID", "orig.ident", "LIBRARY", "batch", "donor_id", "Patient"])
def test_a_column_that_plainly_names_samples_is_found_and_said(heading):
    samples = find_samples(cells_with(leiden=THREE, **{heading: TWO}), parameter="batch")
    assert (samples.column, samples.names, samples.codes[-1]) == (heading, ["a", "b"], 1)
    assert f"{heading!r}" in samples.decisions[0]
    assert "`batch='none'`" in samples.decisions[0]


@pytest.mark.parametrize(
    "columns",
    [
        {"cell_type": TWO, "seurat_clusters": THREE, "ident": TWO, "sample_type": TWO, "library_size": THREE},
        {"sample": np.arange(60) // 2},
        {"orig.ident": "SeuratProject"},
    ],
)
def test_types_clusters_and_names_of_cells_are_no_samples(columns):
    samples = find_samples(cells_with(**columns))
    assert (samples.column, samples.names, samples.decisions) == (None, ["all"], ())


def test_the_named_column_comes_before_the_files_and_those_before_any_other():
    cells = cells_with(donor=THREE, library=TWO)
    joined = concatenate({"x": cells, "y": cells}, "both")
    assert find_samples(cells).column == "library"
    assert find_samples(joined).names == ["x", "y"]
    assert find_samples(joined, "donor").names == ["1", "2", "3"]
    assert len(find_samples(joined, False)) == len(find_samples(joined, "none")) == 1
    with pytest.raises(DenotaError, match="no column 'lane' for `sample=`"):
        find_samples(joined, "lane")


def test_cells_without_a_sample_are_one_more():
    samples = find_samples(cells_with(sample=np.where(np.arange(60) < 5, None, TWO)))
    assert samples.groups.value_counts().to_dict() == {"a": 25, "b": 30, "(none)": 5}
