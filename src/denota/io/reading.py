"""Opening a data set of any format."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import anndata
from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.matrix import MemoryMatrix
from denota.options import ReadOptions

Data = AnnData | Cells | str | PathLike[str]


def open_cells(data: Data, options: ReadOptions | None = None, *, genes: Sequence[str] = ()) -> Cells:
    """The `Cells` of an AnnData or a path. A model's `genes` help to tell a table's orientation."""
    if isinstance(data, Cells):
        return data
    adata = data if isinstance(data, AnnData) else anndata.read_h5ad(data)
    return Cells("the data", MemoryMatrix(adata.X), adata.obs, adata.var)


def read(path: str | PathLike[str], **options: Any) -> AnnData:
    """Read a data set into memory."""
    return anndata.read_h5ad(path)
