"""Opening a data set of any format."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.interpretation import decide
from denota.cells.samples import concatenate
from denota.errors import DenotaError
from denota.io.assembling import to_anndata
from denota.io.folders import find_inputs
from denota.io.formats import read_source
from denota.io.formats.anndata import from_anndata
from denota.options import ReadOptions

Data: TypeAlias = AnnData | Cells | str | PathLike[str]


def open_cells(data: Data, options: ReadOptions | None = None, *, genes: Sequence[str] = ()) -> Cells:
    """The `Cells` of an AnnData or a path. A model's `genes` help to tell a table's orientation.

    A folder of several samples gives them one after the other, with a `sample` column.
    """
    if isinstance(data, Cells):
        return data
    if isinstance(data, AnnData):
        return decide(from_anndata(data), options or ReadOptions(), genes)
    if not isinstance(data, str | PathLike):
        raise DenotaError(f"Data must be an AnnData or a path, not a {type(data).__name__}.")
    return concatenate(open_samples([data], options, genes=genes), str(data))


def open_samples(
    paths: Iterable[str | PathLike[str]], options: ReadOptions | None = None, *, genes: Sequence[str] = ()
) -> dict[str, Cells]:
    """The `Cells` of each sample in some files and folders, by a name made from its path."""
    options, samples = options or ReadOptions(), {}
    with find_inputs([Path(path).expanduser() for path in paths], options) as found:
        for name, sample in found.items():
            source = read_source(sample.path, options)
            source = sample.detach(replace(source, name=sample.shown, decisions=(*sample.notes, *source.decisions)))
            samples[name] = decide(source, options, genes)
    return samples


def read(path: str | PathLike[str] | AnnData, **options: Any) -> AnnData:
    """Read a data set of any format into memory, as cells by genes.

    `X` holds the RNA counts as float32 CSR, with any logarithm undone and whole counts recovered where they can be.
    Cell and gene metadata, embeddings, graphs and other layers are kept. If the file's main matrix is not what `X`
    now holds, it is in `layers["stored"]`. Antibody, peak and spike-in features are in `obsm`, and
    `uns["denota_read"]` lists the decisions made.

    Parameters
    ----------
    path
        A file or a folder.
    **options
        Overrides for those decisions: `layer`, `scale`, `log_base`, `orientation`, `gene_column` and `genome`.
    """
    return to_anndata(open_cells(path, ReadOptions(**options)))
