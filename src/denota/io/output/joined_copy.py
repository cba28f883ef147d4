"""A copy of several files as one AnnData."""

from collections.abc import Iterator
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.matrix import move_columns
from denota.cells.samples import gene_positions
from denota.errors import listing
from denota.io.assembling import other_layers, surroundings
from denota.io.output.tables import cell_names
from denota.io.stores.elements import write_blocks, write_element


def write_joined(cells: Cells, root: Any) -> list[str]:
    """Write the files' counts, layers and `obsm` one below the other, and their `uns` by sample. Gives the warnings."""
    shape, names = (cells.n_cells, cells.n_genes), cell_names(cells).rename(None)
    contents, unreadable = zip(*map(surroundings, cells.parts), strict=True)
    left_out = [name for lost in unreadable for name in lost]
    left_out += [
        f"{slot}/{key}" for file in contents for slot in ("obsp", "varm", "varp") for key in file.get(slot, ())
    ]
    left_out += ["raw" for part in cells.parts if part.source and "raw" in part.source.layers and part.layer != "raw"]

    obsm, incomplete = {}, []
    for key in dict.fromkeys(key for file in contents for key in file["obsm"]):
        entries = [file["obsm"].get(key) for file in contents]
        if (joined := _join_rows(entries, cells.parts, names)) is None:
            left_out.append(f"obsm/{key}")
            continue
        obsm[key] = joined
        if any(entry is None for entry in entries):
            incomplete.append(f"obsm/{key}")

    obs = cells.obs.rename(columns={"barcode": "barcode_in_file"}).set_axis(names)
    obs.insert(0, "barcode", cells.obs.index.to_numpy())
    own = ({key: value for key, value in file["uns"].items() if key != "denota_read"} for file in contents)
    uns: dict[str, Any] = {"denota_read": np.array(cells.decisions, object)}
    if by_sample := {sample: it for sample, it in zip(cells.obs["sample"].unique(), own, strict=True) if it}:
        uns["samples"] = by_sample
    for key, value in {"obs": obs, "var": cells.var, "obsm": obsm, "uns": uns, "layers": {}}.items():
        write_element(root, key, value)
    write_blocks(root, "X", (block for _, block in cells.blocks()), shape)

    layers = [other_layers(part) for part in cells.parts]
    for key in dict.fromkeys(key for file in layers for key in file):
        # A file has no layer `stored` where what it stores is the counts themselves.
        matrices = [
            file.get(key, part.matrix if key == "stored" else None)
            for file, part in zip(layers, cells.parts, strict=True)
        ]
        write_blocks(root["layers"], key, _layer_blocks(cells, matrices), shape)
        if any(matrix is None for matrix in matrices):
            incomplete.append(f"layers/{key}")
    return _warnings(cells, list(dict.fromkeys(left_out)), incomplete)


def _join_rows(entries: list[Any], parts: tuple[Cells, ...], names: pd.Index) -> Any:
    """One entry of `obsm` from each file's, which may be None. None if they are of kinds that do not join."""
    pieces, start = [], 0
    for entry, part in zip(entries, parts, strict=True):
        rows, start = names[start : start + part.n_cells], start + part.n_cells
        entry = entry.set_axis(rows) if isinstance(entry, pd.DataFrame) else entry
        pieces.append(AnnData(obs=pd.DataFrame(index=rows), obsm={} if entry is None else {"entry": entry}))
    try:
        return anndata.concat(pieces, join="outer").obsm["entry"]
    except (NotImplementedError, ValueError):
        return None


def _layer_blocks(cells: Cells, matrices: list[Any]) -> Iterator[csr_matrix]:
    """A layer over the joined genes, from each file's matrix. It is zero for a file that has None."""
    for part, matrix, positions in zip(cells.parts, matrices, gene_positions(cells), strict=True):
        if matrix is None:
            yield csr_matrix((part.n_cells, cells.n_genes), dtype=np.float32)
            continue
        layer = Cells(part.name, matrix, part.obs, part.var, rows=part.rows, columns=part.columns)
        for rows in part.ranges():
            yield move_columns(layer.stored(np.array(rows)), positions, cells.n_genes)


def _warnings(cells: Cells, left_out: list[str], incomplete: list[str]) -> list[str]:
    warnings = []
    if left_out:
        warnings.append(f"The copy of {cells.name} lacks {listing(left_out, 20)}, which cannot be joined across files.")
    if incomplete:
        warnings.append(
            f"Only some files of {cells.name} have {listing(incomplete, 20)}. For the others' cells, the copy holds "
            "zeros in a layer and missing values in obsm."
        )
    return warnings
