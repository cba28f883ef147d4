"""`denoise`: the denoiser as a tool in scanpy's manner."""

from collections.abc import Sequence
from copy import copy
from typing import Any
from warnings import warn

import numpy as np
from anndata import AnnData

from denota.denoising.denoiser import Denoiser
from denota.denoising.inputs.cell_calling import Batch
from denota.denoising.inputs.matching import find_wanted
from denota.denoising.job import Job
from denota.denoising.size_limits import check_memory
from denota.errors import DenotaError, DenotaWarning
from denota.io.output.placement import Placement, add_in_place, check_writable
from denota.io.reading import open_cells
from denota.io.sheet import Sheet
from denota.options import ReadOptions


def denoise(
    adata: AnnData,
    model: Denoiser | None = None,
    *,
    method: str | None = None,
    batch: Batch = None,
    sheet: Sheet | None = None,
    remove_ambient: bool = False,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    key_added: str = "denoised",
    seed: int = 0,
    client: Any = None,
) -> None:
    """Restore each cell's expected counts, and warn if that does not help.

    Writes `layers[key_added]` (float32), `obsm[f"X_{key_added}"]` (the embedding, without batch effects),
    `uns[key_added]` (`params`, `evidence` and `curves`), `var[key_added]` (whether the gene was denoised) and each
    gene's evidence in `var[f"{key_added}_supported"]`, `..._held_out`, `..._gain_over_neighbours`,
    `..._no_structure` and `..._pooled`. Empty droplets get zeros, and are marked in `obs[f"{key_added}_empty"]`.

    Parameters
    ----------
    model
        A trained `Denoiser`. Without one, `method` is trained on `adata` with `seed`.
    batch
        The column of samples, if denota should not find it. `False` ignores samples.
    sheet
        A table with a row for each sample. Its columns are added to `obs`.
    remove_ambient
        Take each cell's share of ambient RNA out of its expected counts.
    genes
        Denoise only these. The layer is zero elsewhere.
    layer
        The counts to denoise, if denota should not decide.
    client
        A dask client whose workers share the blocks.
    """
    check_writable(adata, "denoise")
    if model is not None and not isinstance(model, Denoiser):
        raise DenotaError(f"`model` must be a trained Denoiser, not a {type(model).__name__}.")
    if model is not None and method:
        raise DenotaError("`method` is for training. A trained `model` has its own.")
    cells = open_cells(adata, ReadOptions(layer=layer))
    if key_added == cells.layer:
        raise DenotaError(f"key_added={key_added!r} would replace the counts. Choose another.")
    wanted = None if genes is None else np.unique(np.concatenate(find_wanted(cells, genes)))
    check_memory(cells.n_cells, cells.n_genes if wanted is None else len(wanted))
    placement = Placement.of(cells, wanted)
    chosen = Denoiser(method or "denota", seed=seed) if model is None else copy(model)
    chosen.remove_ambient |= remove_ambient
    called = chosen.call_cells(cells, batch, training=model is None, sheet=sheet, client=client)
    job = Job.start(called, chosen, wanted, train=model is None)
    means, embedding = job.denoiser.collect(called.cells, client=client, progress=chosen.runtime.progress)
    add_in_place(adata, cells, **job.slots(embedding, key_added))
    adata.layers[key_added] = called.over_barcodes(placement.spread(means))
    for line in (*job.warnings, *placement.warnings):
        warn(line, DenotaWarning, stacklevel=2)
