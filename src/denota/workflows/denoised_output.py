"""The forms in which `denota denoise` writes its result, and the space that each takes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.evidence.results import KEY
from denota.denoising.inputs.cell_calling import CalledCells
from denota.denoising.job import Job
from denota.denoising.size_limits import check_disk, check_memory
from denota.io.output.anndata_copy import LayerWriter, write_copy
from denota.io.output.exports import check_tenx, write_cell_table, write_tenx
from denota.io.output.placement import Placement
from denota.io.output.tables import write_table

# On disk, for each value of each kind of output. A folder has no suffix.
BYTES_EACH = {".h5ad": 4, ".zarr": 4, ".csv": 13, "": 9}


def check_free_space(called: CalledCells, wanted: np.ndarray | None, output: Path) -> None:
    cells = called.cells
    columns = np.arange(cells.n_genes) if wanted is None else wanted
    size = cells.n_cells * len(columns) * BYTES_EACH[output.suffix]
    if output.suffix == ".csv":
        check_memory(cells.n_cells, len(columns), bytes_each=8)
    elif not output.suffix:
        check_tenx(cells, columns)
    else:
        # A layer of many genes is as wide as X; one of few stores an index with each value. The counts are copied too.
        probe = cells.take(cells.sample(200, seed=0))
        width = Placement.of(called.barcodes, wanted).width
        layer = min(4 * width, 16 * len(columns)) if called.is_filtered else 8 * len(columns)
        size = cells.n_cells * (layer + 8 * probe.nnz // probe.shape[0])
    check_disk(output.parent, cells.n_cells, len(columns), size)


def write_denoised(folder: Path, output: Path, job: Job, client: Any) -> tuple[str, ...]:
    """Write into `folder` what `output` asks for by its suffix. Gives the warnings."""
    cells, denoiser = job.called.cells, job.denoiser
    if output.suffix in (".h5ad", ".zarr"):
        return _write_copy(folder / output.name, job, client)
    denoiser = replace(denoiser, embeds=False)
    if output.suffix == ".csv":
        means = denoiser.collect(cells, client=client, progress=True).means
        write_cell_table(folder / output.name, cells, denoiser.columns, means)
    else:
        blocks = denoiser.over_blocks(denoiser, cells, client=client, progress=True)
        write_tenx(folder, cells, denoiser.columns, ((rows, part.means) for rows, part in blocks))
        write_table(job.gene_table(KEY).iloc[denoiser.columns].rename_axis("gene"), folder / "genes.csv", index=True)
    return ()


@dataclass(frozen=True)
class _WriteBlock:
    """Denoises a block and writes it, so that only its embedding travels back from a worker."""

    denoiser: BlockDenoiser
    layer: LayerWriter

    def __call__(self, rows: range, counts: csr_matrix) -> np.ndarray:
        means, embedding = self.denoiser(rows, counts)
        self.layer.write(rows, means)
        return embedding


def _write_copy(path: Path, job: Job, client: Any) -> tuple[str, ...]:
    """Write the input with the results added, and give the warnings about what it lacks."""
    called, cells, denoiser = job.called, job.called.cells, job.denoiser
    copy, filled = write_copy(called.barcodes, path), None if called.is_filtered else called.is_cell
    layer = copy.layer(KEY, genes=denoiser.wanted, block_rows=denoiser.block_rows, filled=filled)
    if path.suffix == ".zarr":
        parts = denoiser.over_blocks(_WriteBlock(denoiser, layer), cells, client=client, progress=True)
        embeddings = [embedding for _, embedding in parts]
    else:  # HDF5 allows one writer
        embeddings = []
        for rows, (means, embedding) in denoiser.over_blocks(denoiser, cells, client=client, progress=True):
            layer.write(rows, means)
            embeddings.append(embedding)
    copy.add(**job.slots(np.vstack(embeddings), KEY))
    return copy.warnings + layer.placement.warnings
