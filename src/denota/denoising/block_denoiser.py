"""The second phase of denoising: a pure function from a block of a data set to its expected counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from warnings import warn

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells
from denota.cells.mapping import BlockFunction, T, map_blocks
from denota.cells.matrix import move_columns
from denota.denoising.contract import CHUNK_ROWS, Block, Restorer
from denota.denoising.inputs.split import as_molecules
from denota.denoising.integration.atlas import Atlas
from denota.denoising.size_limits import check_memory
from denota.errors import DenotaWarning
from denota.qc.ambient import Ambient

# Dense values in one block. This, and not the number of cells, sets the memory that denoising takes.
BLOCK_VALUES = 7_000_000


class Restored(NamedTuple):
    means: np.ndarray
    """Expected counts (cells, wanted genes), float32."""
    embedding: np.ndarray
    """With no dimensions if none was asked for."""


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
    embeds: bool = False
    atlas: Atlas | None = None
    """Takes batch effects out of the embedding. It numbers the samples as `batches` does."""
    ambient: Ambient | None = None
    samples: np.ndarray | None = None
    """Of every cell, as `ambient` numbers them."""

    @property
    def columns(self) -> np.ndarray:
        return np.arange(len(self.targets)) if self.wanted is None else self.wanted

    @property
    def block_rows(self) -> int:
        return int(np.clip(BLOCK_VALUES // len(self.targets) // CHUNK_ROWS * CHUNK_ROWS, CHUNK_ROWS, 4096))

    def __call__(self, rows: range | np.ndarray, counts: csr_matrix) -> Restored:
        block = self.block(rows, counts)
        means, embedding = self.restore(block)
        if not self.umis:
            means *= (cell_totals(counts) / np.maximum(cell_totals(block.counts), 1e-6))[:, None]
        if self.ambient is not None:
            self.ambient.remove(means, counts, None if self.samples is None else self.samples[rows], self.wanted)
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

    def noting(self, decisions: Iterable[str], warnings: Iterable[str] = ()) -> Self:
        return replace(self, decisions=(*self.decisions, *decisions), warnings=(*self.warnings, *warnings))

    def warn(self) -> None:
        for line in self.warnings:
            warn(line, DenotaWarning, stacklevel=3)

    def block(self, rows: range | np.ndarray, counts: csr_matrix) -> Block:
        return Block(counts if self.umis else as_molecules(counts), self.batches[rows])

    def embed(self, rows: range | np.ndarray, counts: csr_matrix) -> np.ndarray:
        return self.embed_molecules(self.over_own_genes(self.block(rows, counts)))

    @torch.no_grad()
    def embed_molecules(self, own: Block, codes: torch.Tensor | None = None) -> np.ndarray:
        """The embedding of cells that are already over the method's genes and in units of molecules."""
        codes = self._encode(own) if codes is None else codes
        points = torch.cat([self.restorer.embed(own[rows], codes[rows]) for rows in own.chunks(256)]).cpu().numpy()
        return points if self.atlas is None else self.atlas.place(points, own.batches)

    @torch.no_grad()
    def restore(self, block: Block) -> Restored:
        """The result for some cells that are already in units of molecules."""
        own, targets = self.over_own_genes(block), self.targets[self.columns]
        in_order, kept = self._in_order(targets), np.flatnonzero(targets < 0)
        means, codes = np.empty((len(block), len(targets)), np.float32), self._encode(own)
        for rows in own.chunks():
            values = self.restorer.expect(own[rows], codes[rows]).cpu().numpy()
            if in_order:
                means[rows] = values
            else:
                values.take(targets, axis=1, out=means[rows], mode="clip")
                means[rows, kept] = 0
        if len(kept):
            observed = block.counts[:, self.columns[kept]].tocoo()
            means[observed.row, kept[observed.col]] = observed.data
        return Restored(
            means, self.embed_molecules(own, codes) if self.embeds else np.empty((len(block), 0), np.float32)
        )

    def over_own_genes(self, block: Block) -> Block:
        if self._in_order(self.targets):
            return block
        return block.with_counts(move_columns(block.counts, self.targets, self.n_restored))

    def _encode(self, own: Block) -> torch.Tensor:
        return torch.cat([self.restorer.encode(own[rows]) for rows in own.chunks(256)])

    def _in_order(self, targets: np.ndarray) -> bool:
        return np.array_equal(targets, np.arange(self.n_restored))
