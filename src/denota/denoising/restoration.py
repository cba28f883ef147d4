"""The second phase of denoising: a pure function from a block of a data set to its expected counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.denoising.contract import Block, Restorer
from denota.denoising.split import as_molecules
from denota.denoising.summaries import cell_totals

# Dense values in one block. This, and not the number of cells, sets the memory that denoising takes.
BLOCK_VALUES = 2**24


class Restored(NamedTuple):
    means: np.ndarray
    """Expected counts (cells, wanted genes), float32."""
    embedding: np.ndarray


@dataclass(frozen=True, eq=False)
class Restoration:
    """A model bound to one data set. It can be pickled, and a cell's result does not depend on its block."""

    restorer: Restorer
    columns: np.ndarray
    """For each of the method's genes, its column in the data set, or -1."""
    n_genes: int
    """Of the data set."""
    batches: np.ndarray
    """Of every cell of the data set."""
    umis: bool
    wanted: np.ndarray | None = None
    """The columns to give, if not all."""

    @property
    def restored(self) -> np.ndarray:
        """Whether the model restores each gene of the data set. The others keep their counts."""
        return np.isin(np.arange(self.n_genes), self.columns)

    @property
    def block_rows(self) -> int:
        return int(np.clip(BLOCK_VALUES // self.n_genes // 64 * 64, 64, 4096))

    def __call__(self, rows: range, counts: csr_matrix) -> Restored:
        block = self._block(rows, counts)
        means = self.expect(block, self.wanted)
        if not self.umis:
            means *= (cell_totals(counts) / np.maximum(cell_totals(block.counts), 1e-6))[:, None]
        return Restored(means, self._embed(block))

    def embed(self, rows: range, counts: csr_matrix) -> np.ndarray:
        return self._embed(self._block(rows, counts))

    @torch.no_grad()
    def expect(self, block: Block, wanted: np.ndarray | None = None) -> np.ndarray:
        """The expected molecules of a block that is over the data set's genes."""
        source = np.full(self.n_genes, -1)
        source[self.columns[self.columns >= 0]] = np.flatnonzero(self.columns >= 0)
        in_order = wanted is None and np.array_equal(self.columns, np.arange(self.n_genes))
        wanted = np.arange(self.n_genes) if wanted is None else wanted
        source, own = source[wanted], self._over_method_genes(block)
        means = np.empty((len(block), len(wanted)), np.float32)
        for rows in own.chunks():
            values = self.restorer.expect(own[rows]).cpu().numpy()
            means[rows] = values if in_order else np.append(values, np.zeros_like(values[:, :1]), 1).take(source, 1)
        kept = np.flatnonzero(source < 0)
        observed = block.counts[:, wanted[kept]].tocoo()
        means[observed.row, kept[observed.col]] = observed.data
        return means

    @torch.no_grad()
    def _embed(self, block: Block) -> np.ndarray:
        own = self._over_method_genes(block)
        return torch.cat([self.restorer.embed(own[rows]) for rows in own.chunks(512)]).cpu().numpy()

    def _block(self, rows: range, counts: csr_matrix) -> Block:
        positions = np.arange(rows.start, rows.stop)
        return Block(counts if self.umis else as_molecules(counts), self.batches[positions], positions)

    def _over_method_genes(self, block: Block) -> Block:
        if np.array_equal(self.columns, np.arange(self.n_genes)):
            return block
        padded = csr_matrix(block.counts, shape=block.counts.shape)
        padded.resize(len(block), self.n_genes + 1)  # column -1 is then empty
        return block.with_counts(padded[:, self.columns])
