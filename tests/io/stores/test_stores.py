import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from files import dense, quiet
from numpy.testing import assert_array_equal
from simulated import simulate

import denota
from denota import DenotaError
from denota.io.output.anndata_copy import write_copy
from denota.io.output.placement import Placement, add_in_place
from denota.io.reading import open_cells
from denota.io.stores import matrices as disk

LAYOUTS = {"csr": lambda X: X, "csc": lambda X: X.tocsc(), "dense": lambda X: X.toarray()}


def save(adata, path):
    with quiet():
        if path.suffix == ".zarr":
            adata.write_zarr(path, chunks=(37, 23))
        else:
            adata.write_h5ad(path, compression="gzip" if "gzip" in path.name else None)
    return path


def load(path):
    with quiet():
        return anndata.read_zarr(path) if path.suffix == ".zarr" else anndata.read_h5ad(path)


@pytest.mark.parametrize("name", ["plain.h5ad", "gzip.h5ad", "store.zarr"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("turned", [False, True])
def test_any_rows_of_any_layout_are_those_in_memory(tmp_path, monkeypatch, name, layout, turned):
    for constant, value in {"SLAB": 1500, "DENSE_TILE": 2000, "_CHEAP_GAP": 50, "_LONGEST_READ": 700}.items():
        monkeypatch.setattr(disk, constant, value)
    adata = simulate(150, genes=80, depth=60)
    counts = adata.X.toarray()
    adata = adata.T.copy() if turned else adata
    adata.X = LAYOUTS[layout](adata.X.tocsr())
    cells = pickle.loads(pickle.dumps(open_cells(save(adata, tmp_path / name))))
    assert_array_equal(np.vstack([block.toarray() for _, block in cells.blocks(64)]), counts)
    for size in (0, 1, 3, 60):
        index = cells.sample(size, seed=size)
        assert_array_equal(cells.take(index).toarray(), counts[index])
    assert_array_equal(dense(cells.subset(index).subset(np.array([2, 5]))), counts[index[[2, 5]]])


def test_rows_past_two_billion_non_zeros_are_read(tmp_path):
    """HDF5 stores only the chunks that were written, so the file is small."""
    start = 2**31 + 5
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        for name, values in {"data": [7, 8, 9], "indices": [0, 2, 1]}.items():
            file.create_dataset(f"X/{name}", (start + 3,), "i4", chunks=(1024,))[start:] = values
        file["X/indptr"] = np.array([0, start, start + 2, start + 2, start + 3])
    block = disk.DiskRows(tmp_path / "huge.h5", "X", (4, 3)).rows(np.array([1, 3]))
    assert block.toarray().tolist() == [[7, 0, 8], [0, 9, 0]]


def test_a_few_rows_read_little_and_a_pickle_holds_no_values(tmp_path, monkeypatch):
    adata = simulate(3000, genes=200)
    cells, read, get = open_cells(save(adata, tmp_path / "a.h5ad")), [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *key: read.append(get(*key)) or read[-1])
    cells.take(cells.sample(10, seed=0))
    assert sum(values.size for values in read) < adata.X.nnz / 20
    assert len(pickle.dumps(cells)) < adata.X.data.nbytes / 10


@pytest.mark.parametrize("form", ["plain", "view", "backed"])
def test_an_anndata_is_never_changed(tmp_path, form):
    adata = simulate(40)
    counts = adata.X.toarray()
    adata.X = adata.X.log1p()
    logged, path = adata.X.copy(), save(adata, tmp_path / "a.h5ad")
    given = anndata.read_h5ad(path, backed="r") if form == "backed" else adata[:] if form == "view" else adata
    assert_array_equal(dense(open_cells(given)), counts)
    result = denota.read(given)
    result.obs["added"] = 1
    assert (logged != adata.X).nnz == 0
    assert list(given.obs) == ["cell_type", "batch"]
    assert not given.uns


def test_entries_outside_the_matrix_are_an_error(tmp_path):
    path = save(simulate(20), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][3] = 10**6
    with pytest.raises(DenotaError, match=r"a\.h5ad.*outside the matrix"):
        open_cells(path)


@pytest.fixture
def analysed():
    """As scanpy's tutorial leaves it: X scaled over some genes, raw logged over all, one barcode twice."""
    adata = simulate(50, genes=60)
    counts, genes = adata.X.toarray(), np.arange(59, 0, -3)
    with quiet():
        adata.obs_names = [*adata.obs_names[:-1], adata.obs_names[0]]
        adata.X = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
        adata.raw = adata
        adata = adata[:, genes].copy()
    adata.X -= adata.X.mean(axis=0)
    adata.obsm["X_umap"], adata.uns["colours"] = np.ones((50, 2)), {"B": "blue"}
    adata.var["variable"] = True
    return adata, counts, genes


@pytest.mark.parametrize("source", ["memory", "in.h5ad", "in.zarr"])
@pytest.mark.parametrize("output", ["out.h5ad", "out.zarr"])
def test_a_copy_carries_everything_over_and_puts_results_by_their_genes(tmp_path, analysed, source, output):
    adata, counts, genes = analysed
    cells = open_cells(adata if source == "memory" else save(adata, tmp_path / source))
    copy = write_copy(cells, tmp_path / output)
    labels = pd.DataFrame({"label": pd.array(["T/NK", None] * 25, "string"), "text": pd.array(["a"] * 50, "string")})
    copy.add(obs=labels, var=pd.DataFrame({"position": range(60)}), obsm={"new": counts}, uns={"run": {"seed": 1}})
    full, few = (
        pickle.loads(pickle.dumps(copy.layer(*given, block_rows=16, **more)))
        for given, more in [(["all"], {}), (["few"], {"genes": np.array([2, 59])})]
    )
    for rows, block in reversed(list(cells.blocks(16))):
        full.write(rows, block.toarray())
        few.write(rows, block[:, [2, 59]].toarray())
    written = load(tmp_path / output)
    assert_array_equal(written.X, adata.X)
    assert_array_equal(written.raw.X, adata.raw.X)
    assert written.obs_names.tolist() == adata.obs_names.tolist()
    assert written.uns == {"colours": {"B": "blue"}, "run": {"seed": 1}}
    assert set(written.obsm) == {"X_umap", "new"}
    assert written.obs["label"].tolist()[:2] == ["T/NK", np.nan]
    assert_array_equal(written.var["position"], genes)
    assert_array_equal(written.layers["all"], counts[:, genes])
    assert_array_equal(written.layers["few"].toarray(), counts[:, genes] * np.isin(genes, [2, 59]))
    root = zarr.open_group(tmp_path / output, mode="r") if output == "out.zarr" else h5py.File(tmp_path / output)
    assert {root[key].attrs["encoding-type"] for key in ("obs/text", "obs/_index")} == {"string-array"}


def test_results_in_memory_skip_the_features_that_were_set_aside():
    adata = simulate(20, genes=50)
    adata.var["feature_types"] = ["Antibody Capture"] * 2 + ["Gene Expression"] * 48
    cells = open_cells(adata)
    add_in_place(adata, cells, var=pd.DataFrame({"done": [True] * 48}))
    assert_array_equal(Placement.of(cells).spread(dense(cells)), adata.X.toarray() * (np.arange(50) >= 2))
    assert adata.var["done"].tolist() == [False] * 2 + [True] * 48
    turned = adata.T
    with pytest.raises(DenotaError, match=r"adata\.T"):
        add_in_place(turned, open_cells(turned))


def test_read_gives_counts_and_keeps_the_rest(tmp_path, analysed):
    adata, counts, genes = analysed
    result = denota.read(save(adata, tmp_path / "a.h5ad"))
    assert_array_equal(result.X.toarray(), counts)
    assert result.obs.equals(adata.obs)
    assert_array_equal(result.obsm["X_umap"], adata.obsm["X_umap"])
    assert_array_equal(np.flatnonzero(result.var["variable"]), genes[::-1])
    save(result, tmp_path / "again.h5ad")


def test_an_entry_that_cannot_be_read_is_named_and_the_rest_are_kept(tmp_path):
    adata = simulate(20)
    adata.uns["tool"] = {"unset": None, "odd": np.ones(2), "kept": 1}
    with h5py.File(save(adata, tmp_path / "a.h5ad"), "r+") as file:
        file.create_group("obsm/later").attrs.update({"encoding-type": "of-a-later-anndata", "encoding-version": "9"})
        file["uns/tool/odd"].attrs["encoding-version"] = "9"
    with pytest.warns(denota.DenotaWarning, match="'obsm/later', 'uns/tool/odd'"):
        assert denota.read(tmp_path / "a.h5ad").uns["tool"] == {"unset": None, "kept": 1}
    assert "'obsm/later'" in write_copy(open_cells(tmp_path / "a.h5ad"), tmp_path / "copy.h5ad").warnings[0]
    assert load(tmp_path / "copy.h5ad").uns["tool"]["unset"] is None


def test_a_fault_of_our_own_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_gather", lambda: None)
    with pytest.raises(TypeError):
        open_cells(save(simulate(20), tmp_path / "a.h5ad"))


@pytest.mark.parametrize("form", ["lazy h5ad", "lazy zarr", "dense chunks", "sparse chunks"])
def test_a_lazy_anndata_or_one_of_dask_arrays_is_read_by_the_block(tmp_path, form):
    array = pytest.importorskip("dask.array")
    adata = simulate(50, genes=60)
    counts, types = adata.X.toarray(), adata.obs["cell_type"].tolist()
    if form.startswith("lazy"):
        with quiet():
            adata = anndata.experimental.read_lazy(save(adata, tmp_path / f"a.{form[5:]}"))
    else:
        adata.X = array.from_array(counts if form == "dense chunks" else adata.X, chunks=(16, 25), asarray=False)
    cells = open_cells(adata)
    assert_array_equal(cells.take(np.array([3, 20, 49])).toarray(), counts[[3, 20, 49]])
    assert cells.column("cell_type", "labels").tolist() == types
    assert_array_equal(denota.read(adata).X.toarray(), counts)


def test_an_h5ad_compressed_with_zstd_is_read(tmp_path):
    adata = simulate(30)
    adata.write_h5ad(tmp_path / "a.h5ad", compression=32015)
    assert_array_equal(dense(open_cells(tmp_path / "a.h5ad")), adata.X.toarray())


@pytest.mark.parametrize("form", ["memory", "csr.h5ad", "csc.h5ad"])
def test_duplicate_entries_are_summed_even_if_the_sample_had_none(tmp_path, form):
    counts = simulate(2000, genes=40, depth=100).X.astype(np.uint8).asformat(form[:3] if "." in form else "csr")
    first = counts.indptr[len(counts.indptr) // 40]
    counts.indices[first + 2], counts.data[[first, first + 2]] = counts.indices[first], 200
    adata = anndata.AnnData(type(counts)((counts.data, counts.indices, counts.indptr), counts.shape))
    block = open_cells(adata if form == "memory" else save(adata, tmp_path / form)).take(np.arange(2000))
    assert (block.data.max(), block.nnz) == (400, counts.nnz - 1)
