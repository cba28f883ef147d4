import os
import shutil

import anndata
import pytest
from files import dense, quiet
from numpy.testing import assert_array_equal
from simulated import simulate

import denota
from denota import DenotaError
from denota.io.reading import open_cells

DATA = simulate(30, genes=50)


def save(adata, path, form="csr"):
    adata = adata.copy()
    adata.X = {"csr": adata.X, "dense": adata.X.toarray()}[form]
    with quiet():
        adata.write_zarr(path) if path.suffix == ".zarr" else adata.write_h5ad(path)
    return path


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
@pytest.mark.parametrize("form", ["csr", "dense"])
@pytest.mark.parametrize("change", ["overwritten", "renamed over", "deleted"])
def test_an_input_that_changes_after_opening_is_an_error(tmp_path, name, form, change):
    path, other = save(DATA, tmp_path / name, form), save(DATA[::-1], tmp_path / f"other_{name}", form)
    cells, before = open_cells(path), path.stat()
    if change == "overwritten":
        shutil.copytree(other, path, dirs_exist_ok=True) if path.is_dir() else shutil.copyfile(other, path)
    else:
        remove(path)
    if change == "renamed over":
        other.rename(path)
    if path.exists():
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for use in (lambda: dense(cells), cells.source.extras, cells.source.check):
        with pytest.raises(DenotaError, match=f"{name} was .* while denota was reading"):
            use()


def test_a_lost_chunk_of_a_store_is_not_read_as_zeros(tmp_path):
    cells = open_cells(save(DATA, tmp_path / "a.zarr"))
    next(path for path in (tmp_path / "a.zarr/X/data").rglob("0") if path.is_file()).unlink()
    with pytest.raises(DenotaError, match="changed while"):
        dense(cells)


def test_a_file_that_was_read_whole_or_is_held_open_can_go(tmp_path):
    DATA.to_df().to_csv(tmp_path / "a.csv")
    cells, backed = open_cells(tmp_path / "a.csv"), anndata.read_h5ad(save(DATA, tmp_path / "a.h5ad"), backed="r")
    (tmp_path / "a.csv").unlink()
    save(DATA[::-1], tmp_path / "other.h5ad").replace(tmp_path / "a.h5ad")
    assert_array_equal(dense(cells), DATA.X.toarray())
    assert_array_equal(denota.read(backed).X.toarray(), DATA.X.toarray())
