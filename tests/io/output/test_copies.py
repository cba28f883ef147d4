import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import identity
from simulated import simulate

from denota import DenotaError
from denota.io.output.anndata_copy import write_copy
from denota.io.reading import open_cells


@pytest.fixture
def files():
    """Two samples with the same barcodes. The second has other genes, in another order."""
    first, second = simulate(30, genes=60), simulate(20, genes=60, seed=1)[:, ::-1][:, :50].copy()
    for number, adata in enumerate((first, second)):
        adata.obs_names = [f"cell{row}" for row in range(adata.n_obs)]
        adata.layers["spliced"] = adata.X * (number + 2)
        adata.obsm["spatial"] = np.arange(2 * adata.n_obs).reshape(-1, 2) + 100 * number
        adata.obsm["proteins"] = pd.DataFrame({"CD3": number, f"own{number}": 1}, adata.obs_names)
        adata.uns["note"] = f"file {number}"
    return first, second


def copied(files, folder, name="copy.h5ad"):
    (folder / "in").mkdir()
    for sample, adata in zip("ab", files, strict=True):
        adata.write_h5ad(folder / "in" / f"{sample}.h5ad")
    copy = write_copy(open_cells(folder / "in"), folder / name)
    copy.add(obs=pd.DataFrame({"position": range(50)}))
    return (anndata.read_zarr if name.endswith("zarr") else anndata.read_h5ad)(copy.path), " ".join(copy.warnings)


@pytest.mark.parametrize("name", ["copy.h5ad", "copy.zarr"])
def test_each_file_can_be_cut_back_out(files, tmp_path, name):
    joined, warnings = copied(files, tmp_path, name)
    assert joined.obs_names.is_unique and not warnings
    assert joined.obs["position"].tolist() == list(range(50))
    for sample, given in zip("ab", files, strict=True):
        part = joined[joined.obs["sample"] == sample, given.var_names]
        assert part.obs["barcode"].tolist() == given.obs_names.tolist()
        assert_array_equal(part.X.toarray(), given.X.toarray())
        assert_array_equal(part.layers["spliced"].toarray(), given.layers["spliced"].toarray())
        assert_array_equal(part.obsm["spatial"], given.obsm["spatial"])
        assert_array_equal(part.obsm["proteins"][list(given.obsm["proteins"])], given.obsm["proteins"])
        assert joined.uns["samples"][sample]["note"] == given.uns["note"]


def test_what_only_one_file_has_is_kept_and_what_cannot_be_joined_is_named(files, tmp_path):
    first, second = files
    del second.layers["spliced"], second.obsm["spatial"]
    first.obsp["distances"] = identity(30, format="csr")
    second.obsm["proteins"] = np.ones((20, 2))
    joined, warnings = copied(files, tmp_path)
    assert "lacks 'obsp/distances', 'obsm/proteins'" in warnings
    assert "have 'obsm/spatial', 'layers/spliced'" in warnings
    assert_allclose(joined.obsm["spatial"], np.vstack([first.obsm["spatial"], np.full((20, 2), np.nan)]))
    assert joined.layers["spliced"][:30].sum() == joined.layers["spliced"].sum() == first.layers["spliced"].sum()


@pytest.mark.parametrize("replaced", [True, False])
def test_a_file_that_was_replaced_or_deleted_is_not_copied(files, tmp_path, replaced):
    files[0].write_h5ad(path := tmp_path / "given.h5ad")
    cells = open_cells(path)
    path.unlink()
    if replaced:
        files[0][::-1].copy().write_h5ad(path)
    with pytest.raises(DenotaError, match=r"given\.h5ad"):
        write_copy(cells, tmp_path / "copy.h5ad")


FILL_THE_DISK = """
import resource
from pathlib import Path
from denota import DenotaError
from denota.io.output.anndata_copy import write_copy
from denota.io.output.atomic import staging
from denota.io.reading import open_cells

cells = open_cells("in")
for limit in range(4000, 60_000, 4000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        with staging(Path("out")) as stage:
            write_copy(cells, stage / "copy.h5ad")
    except DenotaError as error:
        print(error)
"""


def test_a_disk_that_fills_at_any_point_of_a_copy_gives_one_message(files, tmp_path):
    copied(files, tmp_path)
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", FILL_THE_DISK], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.count(b"Cannot write to out")) == (0, 14), done.stderr
    assert b"Traceback" not in done.stderr and not (tmp_path / "out").exists()
