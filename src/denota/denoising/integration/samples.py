"""The samples that a denoiser was trained on, and how it meets those of another data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from denota.cells.arithmetic import cell_totals
from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.contract import Block, Method
from denota.denoising.inputs.cell_calling import CalledCells
from denota.denoising.integration.alignment import FEWEST_CELLS
from denota.denoising.integration.atlas import SAMPLE_CELLS, Atlas
from denota.errors import DenotaError, listing

MOST_SAMPLES = 1000
FEWEST_MOLECULES = 50
"""A cell with fewer can have the counts of a training cell by chance."""


def name_samples(called: CalledCells, name: str, method: Method) -> tuple[list[str], np.ndarray]:
    """The samples to train `method` on, and each cell's position among them (0 if there are none)."""
    if called.samples.column is not None and method.add_sample is None and called.batch is not None:
        raise DenotaError(f"Method {name!r} cannot use `batch=`. The default method can.")
    if called.samples.column is None or method.add_sample is None:
        return [], np.zeros(called.cells.n_cells, int)
    used, codes = np.unique(called.sample_codes, return_inverse=True)
    if len(used) > min(MOST_SAMPLES, len(codes) // 2):
        raise DenotaError(
            f"{called.samples.column!r} has {len(used):,} values for {len(codes):,} cells. `batch=` should name "
            f"samples of several cells each, at most {MOST_SAMPLES:,}. If there are none, pass `batch='none'`."
        )
    return called.samples.groups.categories[used].tolist(), codes


@dataclass(frozen=True, eq=False)
class TrainingSamples:
    column: str | None
    names: list[str]
    """Empty for a model that was trained on one sample without a name."""
    atlas: Atlas | None
    """None for a model that neither integrates nor learns new samples."""
    unaligned: list[str]
    """The samples that the atlas left where they were."""

    def apply(
        self,
        denoiser: BlockDenoiser,
        called: CalledCells,
        method: Method,
        recognise: Callable[[Block], np.ndarray],
        seed: int,
    ) -> BlockDenoiser:
        """`denoiser` with the sample of each cell. Of a new one, it learns the gene levels and the way into the atlas.

        Cells without a sample, given to a model without samples, may be more of the same. Their counts then depend on
        no other cell.
        """
        names, codes, named = called.samples.names, called.sample_codes, called.samples.column is not None
        known = pd.Index(self.names).get_indexer(names) if named else np.array([-1])
        if self.atlas is None or method.add_sample is None:
            return self._without_learning(denoiser, called, method, known[codes])

        atlas, restorer, learned = self.atlas, denoiser.restorer, []
        apart = [name for name in self.unaligned if name in names]
        only_embedding = not (named or self.names)
        for code, rows in pd.Series(codes).groupby(codes).indices.items():
            if known[code] >= 0 or (only_embedding and not denoiser.embeds):
                continue
            rows = np.sort(np.random.default_rng(seed).permutation(rows)[:SAMPLE_CELLS])
            block = denoiser.over_own_genes(denoiser.block(rows, called.cells.take(rows)))
            if len(self.names) < 2 and (recognise(block) & (cell_totals(block.counts) >= FEWEST_MOLECULES)).any():
                known[code] = 0
                continue
            shift = None
            if denoiser.embeds:
                shift = atlas.align(denoiser.embed_molecules(block), seed, unless_mixed=only_embedding)
                apart += [names[code] if named else called.cells.name] * (shift is None and len(block) >= FEWEST_CELLS)
            known[code], atlas = len(atlas.shifts), atlas.with_sample(shift)
            if not only_embedding:
                restorer = method.add_sample(restorer, block)
                learned.append(names[code] if named else called.cells.name)
        denoiser = replace(denoiser, restorer=restorer, atlas=atlas, batches=known[codes])
        return denoiser.noting(_on_new(learned), _on_apart(apart if denoiser.embeds else []))

    def _without_learning(
        self, denoiser: BlockDenoiser, called: CalledCells, method: Method, batches: np.ndarray
    ) -> BlockDenoiser:
        warnings = []
        if self.names and (batches < 0).any():
            warnings.append(
                f"{(batches < 0).sum():,} cells have no {self.column!r} that the model knows ({listing(self.names)}), "
                "so what sets their samples apart may be smoothed away. Train a denoiser on them to keep it."
            )
        elif method.add_sample is None and len(called.samples) > 1:
            warnings.append(
                f"This method ignores the samples in {called.samples.column!r}, so their differences may be smoothed "
                "away. The default method keeps them."
            )
        return replace(denoiser, batches=batches).noting((), warnings)


def _on_new(names: list[str]) -> list[str]:
    return [f"Samples that are new to the model keep their own gene levels: {listing(names)}."] if names else []


def _on_apart(names: list[str]) -> list[str]:
    line = (
        f"The embedding leaves {listing(names)} apart from the other samples: there are too few cells, or no cell type "
        "in common, to tell a batch effect from biology."
    )
    return [line] if names else []
