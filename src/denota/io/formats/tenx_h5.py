"""Cell Ranger's .h5 files: version 2, with a group for each genome, and version 3 and later."""

from pathlib import Path

import h5py
import pandas as pd

from denota.cells.genes.features import choose_genome
from denota.cells.source import Layer, Source, named
from denota.errors import DenotaError, listing
from denota.io.formats.reuse import contents_of, parsed_once
from denota.io.stores.matrices import DiskRows
from denota.options import ReadOptions

_FEATURE_COLUMNS = {"id": "gene_ids", "feature_type": "feature_types", "genome": "genome"}


def read(path: Path, options: ReadOptions) -> Source:
    with h5py.File(path) as file:
        groups = [name for name, group in file.items() if isinstance(group, h5py.Group) and "indptr" in group]
        if not groups:
            raise DenotaError(
                f"{path} is an HDF5 file, but not a 10x matrix, .h5ad or loom: it holds {listing(file, 8)}. "
                "Of Cell Ranger's outputs, give filtered_feature_bc_matrix.h5."
            )
        group = file["matrix" if "matrix" in groups else choose_genome(groups, options, str(path))]
        if "features" in group:
            features = {key: it for key, it in group["features"].items() if key in ("name", *_FEATURE_COLUMNS)}
            contents = tuple((key, contents_of(dataset)) for key, dataset in features.items())
            var = parsed_once(contents, lambda: _features(group["features"]))
        else:
            var = named(_texts(group["gene_names"]), {"gene_ids": _texts(group["genes"])})
        # Genes by cells, stored by column, is cells by genes, stored by row.
        n_genes, n_cells = map(int, group["shape"][:])
        layers = {"X": Layer(DiskRows(path.absolute(), group.name, (n_cells, n_genes)), var)}
        decisions = (f"reading the genome {group.name[1:]} ({options.spell('genome')}).",) if len(groups) > 1 else ()
        return Source(str(path), named(_texts(group["barcodes"])), layers, decisions=decisions)


def _features(group: h5py.Group) -> pd.DataFrame:
    columns = {name: _texts(group[key]) for key, name in _FEATURE_COLUMNS.items() if key in group}
    return named(_texts(group["name"]), columns)


def _texts(dataset: h5py.Dataset) -> list[str]:
    return dataset.asstr("utf-8")[:].tolist()
