"""What a denoising method is given and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.cells.matrix import spans
from denota.model.file import Arrays
from denota.model.runtime import Runtime

# Few enough cells that their dense values over all genes stay in the processor's cache.
CHUNK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Block:
    """Cells over a model's genes, in units of molecules."""

    counts: csr_matrix
    batches: np.ndarray
    """Each cell's sample, numbered from 0; -1 for one that the model does not know."""

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        return Block(self.counts[rows], self.batches[rows])

    def with_counts(self, counts: csr_matrix) -> "Block":
        return Block(counts, self.batches)

    def dense(self, device: torch.device) -> Tensor:
        return torch.from_numpy(self.counts.toarray()).to(device)

    def chunks(self, size: int = CHUNK_ROWS) -> list[slice]:
        return spans(len(self), size)


@dataclass(frozen=True, eq=False)
class TrainingCells:
    """The training cells, with their molecules in two parts. A third, for the evidence, never reaches a method."""

    training: Block
    tuning: csr_matrix
    """For the method's own choices, such as when to stop."""
    n_batches: int

    def seen(self) -> Block:
        """Both parts together."""
        return self.training.with_counts(self.training.counts + self.tuning)


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a method learns. A saved model holds exactly `arrays`, so it denoises as the fresh one does."""

    arrays: Arrays
    curves: pd.DataFrame
    """`step`, `training` and `validation`."""
    genes: np.ndarray | None = None
    """The genes that the method restores, if not all. Its blocks then hold only these."""
    complete: Callable[[Block], "Fitted"] | None = None
    """Gives the final model from all the molecules of the same cells, once the evidence has been taken."""


class Restorer(Protocol):
    """A fitted method as pure functions of a few cells. It can be pickled."""

    def encode(self, block: Block) -> Tensor:
        """The code (cells, dimensions) that the other two start from."""

    def expect(self, block: Block, codes: Tensor) -> Tensor:
        """The expected counts (cells, genes)."""

    def embed(self, block: Block, codes: Tensor) -> Tensor:
        """(cells, dimensions), with batch effects; no dimensions for a method that does not embed."""


@dataclass(frozen=True)
class Abilities:
    new_cells: bool = True
    """Applies to cells that it was not trained on. If not, it trains on all of them, up to `max_cells`."""
    embeds: bool = True
    side_by_side: bool = False
    """Its operations are small, so on the CPU it runs inside `own_threads`."""


@dataclass(frozen=True)
class Method:
    """A module in `methods/` defines one of these as `METHOD`."""

    settings: type
    """A frozen dataclass with `max_cells`, the most cells to train on."""
    fit: Callable[[TrainingCells, Any, Runtime], Fitted]
    prepare: Callable[[Arrays, Any, np.ndarray, Runtime], Restorer]
    """Takes the arrays, the settings, and whether the data has each of the method's genes."""
    summary: str
    """What the method does, in a sentence for the model file and the report."""
    abilities: Abilities = field(default_factory=Abilities)
    add_sample: Callable[[Any, Block], Restorer] | None = None
    """For a method that keeps samples' differences: its restorer with the sample of some cells as the next one."""
