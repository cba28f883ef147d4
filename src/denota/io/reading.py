"""Opening a data set of any format."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.interpretation import NoCountsError, decide
from denota.cells.matrix import KeptMatrix
from denota.cells.samples import concatenate
from denota.cells.source import Source
from denota.errors import DenotaError
from denota.io.assembling import to_anndata
from denota.io.folders.names import sample_names, stem
from denota.io.folders.repeats import without_repeats
from denota.io.folders.search import Input, find_inputs
from denota.io.formats import read_source
from denota.io.formats.anndata import from_anndata
from denota.io.formats.matrix_market import with_states
from denota.io.orthologs import read_orthologs, with_orthologs
from denota.options import ReadOptions

Data: TypeAlias = AnnData | Cells | str | PathLike[str]
SMALL_SAMPLE, KEPT_CELLS = 500, 25_000
"""Opening a file of so few cells again for each pass costs more than reading it, so up to 25,000 stay in memory."""


def open_cells(data: Data, options: ReadOptions | None = None, *, genes: Sequence[str] = ()) -> Cells:
    """The `Cells` of an AnnData or a path. A model's `genes` help to tell a table's orientation.

    A folder of several samples gives them one after the other, with a `sample` column.
    """
    if isinstance(data, Cells):
        return data
    if isinstance(data, AnnData):
        options = options or ReadOptions()
        return _translated([decide(from_anndata(data), options, genes)], options, genes)[0]
    if not isinstance(data, str | PathLike):
        raise DenotaError(f"Data must be an AnnData or a path, not a {type(data).__name__}.")
    return concatenate(open_samples([data], options, genes=genes), str(data))


def open_samples(
    paths: Iterable[str | PathLike[str]], options: ReadOptions | None = None, *, genes: Sequence[str] = ()
) -> dict[str, Cells]:
    """The `Cells` of each sample in some files and folders, by a name made from its path."""
    options = options or ReadOptions()
    with find_inputs([Path(path).expanduser() for path in paths], options) as found:
        opened: dict[Input, Cells] = {}
        failed: list[NoCountsError] = []
        earlier, room = None, KEPT_CELLS if len(found) > 1 else 0
        for one in found:
            source = _source(one, options)
            if len(source.obs) <= min(room, SMALL_SAMPLE):
                source, room = _kept(source), room - len(source.obs)
            read_with = partial(decide, source, model_genes=genes, like=earlier)
            opened[one] = earlier = _even_if_failed(read_with, options, failed, len(found))
        opened = without_repeats(opened)
    names = sample_names([Path(one.shown) for one in opened])
    return dict(zip(names, _translated(list(opened.values()), options, genes), strict=True))


def open_named(
    samples: Mapping[str, Data], options: ReadOptions | None = None, *, genes: Sequence[str] = ()
) -> dict[str, Cells]:
    """The `Cells` of each of a study's samples, which the user has named."""
    failed: list[NoCountsError] = []
    return {
        name: _even_if_failed(partial(open_cells, data, genes=genes), options or ReadOptions(), failed, len(samples))
        for name, data in samples.items()
    }


def _even_if_failed(
    read_with: Callable[[ReadOptions], Cells], options: ReadOptions, failed: list[NoCountsError], n_samples: int
) -> Cells:
    """A run without counts joins `failed`. It stops the study only if all of its samples are such."""
    try:
        return read_with(options)
    except NoCountsError as error:
        failed.append(error)
        if len(failed) == n_samples:
            raise failed[0] from None
    cells = read_with(replace(options, scale="counts", log_base=None))
    line = f"{cells.name}: has not one count, so all of its barcodes are empty."
    return replace(cells, options=options, decisions=(line,))


def _source(one: Input, options: ReadOptions) -> Source:
    source = read_source(one.path, options)
    if one.added:
        sources = {one.path: source} | {path: read_source(path, options) for path in one.added}
        states = {re.split(r"[._-]", stem(path.name))[-1]: state for path, state in sources.items()}
        source = with_states(source, states, options)
    return one.detach(replace(source, name=one.shown, decisions=(*one.notes, *source.decisions)))


def _kept(source: Source) -> Source:
    layers = {name: replace(layer, matrix=KeptMatrix(layer.matrix)) for name, layer in source.layers.items()}
    return replace(source, layers=layers)


def _translated(samples: list[Cells], options: ReadOptions, genes: Sequence[str]) -> list[Cells]:
    if options.orthologs is None:
        return samples
    if not isinstance(options.orthologs, str | PathLike):
        kind = type(options.orthologs).__name__
        raise DenotaError(f"{options.spell('orthologs')} takes the path of a table, not a {kind}.")
    table = read_orthologs(Path(options.orthologs).expanduser())
    return [with_orthologs(cells, table, genes) for cells in samples]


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
        `orthologs` is a table that renames the genes for matching, by a column `denota_ortholog` of `var`.
    """
    return to_anndata(open_cells(path, ReadOptions(**options)))
