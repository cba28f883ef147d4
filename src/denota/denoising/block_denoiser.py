"""The second phase of denoising: a pure function from a block of a data set to its expected counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from warnings import warn

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells
from denota.cells.mapping import BlockFunction, T, map_blocks
from denota.cells.matrix import move_columns
from denota.denoising.contract import CHUNK_ROWS, Block, Restorer
from denota.denoising.size_limits import check_memory
from denota.denoising.split import as_molecules
from denota.errors import DenotaWarning

# Dense values in one block. This, and not the number of cells, sets the memory that denoising takes.
BLOCK_VALUES = 7_000_000


class Restored(NamedTuple):
    means: np.ndarray
    """Expected counts (cells, wanted genes), float32."""
    embedding: np.ndarray


@dataclass(frozen=True, eq=False)
class BlockDenoiser:
    """A model prepared for one data set. It can be pickled, and a cell's result does not depend on its block."""

    restorer: Restorer
    n_restored: int
    """How many genes the method has."""
    targets: np.ndarray
    """For each gene of the data set, its position among the method's, or -1 if it keeps its counts."""
    batches: np.ndarray
    """Of every cell of the data set."""
    umis: bool
    wanted: np.ndarray | None = None
    """The columns to give, if not all."""
    decisions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    side_by_side: bool = False

    @property
    def columns(self) -> np.ndarray:
        return np.arange(len(self.targets)) if self.wanted is None else self.wanted

    @property
    def block_rows(self) -> int:
        return int(np.clip(BLOCK_VALUES // len(self.targets) // CHUNK_ROWS * CHUNK_ROWS, CHUNK_ROWS, 4096))

    def __call__(self, rows: range, counts: csr_matrix) -> Restored:
        block = self._block(rows, counts)
        means, embedding = self.restore(block)
        if not self.umis:
            means *= (cell_totals(counts) / np.maximum(cell_totals(block.counts), 1e-6))[:, None]
        return Restored(means, embedding)

    def collect(self, cells: Cells, *, client: Any = None, progress: bool = False) -> Restored:
        """The result for every cell, in memory."""
        check_memory(cells.n_cells, len(self.columns))
        means, embeddings = np.empty((cells.n_cells, len(self.columns)), np.float32), []
        for rows, part in self.over_blocks(self, cells, client=client, progress=progress):
            means[rows.start : rows.stop] = part.means
            embeddings.append(part.embedding)
        return Restored(means, np.vstack(embeddings))

    def over_blocks(
        self, function: BlockFunction[T], cells: Cells, *, client: Any = None, progress: bool = False
    ) -> Iterator[tuple[range, T]]:
        """`map_blocks`, with the blocks and threads that suit this model."""
        return map_blocks(
            function,
            cells,
            client=client,
            side_by_side=self.side_by_side,
            size=self.block_rows,
            description="Denoising",
            progress=progress,
        )

    def warn(self) -> None:
        for line in self.warnings:
            warn(line, DenotaWarning, stacklevel=3)

    def embed(self, rows: range, counts: csr_matrix) -> np.ndarray:
        return self._embed(self.over_own_genes(self._block(rows, counts))).cpu().numpy()

    @torch.no_grad()
    def restore(self, block: Block) -> Restored:
        """The result for some cells that are already in units of molecules."""
        own, targets = self.over_own_genes(block), self.targets[self.columns]
        in_order, kept = self._in_order(targets), np.flatnonzero(targets < 0)
        means, embedding = np.empty((len(block), len(targets)), np.float32), self._embed(own)
        for rows in own.chunks():
            values = self.restorer.expect(own[rows], embedding[rows]).cpu().numpy()
            if in_order:
                means[rows] = values
            else:
                values.take(targets, axis=1, out=means[rows], mode="clip")
                means[rows, kept] = 0
        if len(kept):
            observed = block.counts[:, self.columns[kept]].tocoo()
            means[observed.row, kept[observed.col]] = observed.data
        return Restored(means, embedding.cpu().numpy())

    def over_own_genes(self, block: Block) -> Block:
        if self._in_order(self.targets):
            return block
        return block.with_counts(move_columns(block.counts, self.targets, self.n_restored))

    @torch.no_grad()
    def _embed(self, own: Block) -> torch.Tensor:
        return torch.cat([self.restorer.embed(own[rows]) for rows in own.chunks(256)])

    def _block(self, rows: range, counts: csr_matrix) -> Block:
        return Block(counts if self.umis else as_molecules(counts), self.batches[rows.start : rows.stop])

    def _in_order(self, targets: np.ndarray) -> bool:
        return np.array_equal(targets, np.arange(self.n_restored))
