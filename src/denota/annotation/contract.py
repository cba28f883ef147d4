"""What an annotation method is given and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch
from denota.cells.matrix import stack
from denota.model.file import Arrays
from denota.model.runtime import Runtime


@dataclass(frozen=True, eq=False)
class Reference:
    """The labelled cells of a reference."""

    cells: Cells
    match: GeneMatch
    """Sums duplicate genes. A method's gene indices count the columns that it gives."""
    types: list[str]
    codes: np.ndarray
    """Each cell's position in `types`."""
    batches: np.ndarray | None
    """Each cell's donor or study, numbered from 0."""
    query: Cells | None = None
    """The cells to be annotated, with nothing of their `obs`, where they are known already."""

    def counts(self, index: np.ndarray | None = None) -> csr_matrix:
        """The cells at `index` (ascending), or all of them, in memory."""
        cells = self.cells if index is None else self.cells.subset(index)
        return stack([self.match.project(block) for _, block in cells.blocks()])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Reference cells as judged by networks that did not train on them."""

    rows: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a method learns. A saved model holds its genes and arrays, so it predicts as the fresh one does."""

    genes: np.ndarray
    """The reference's genes that the method reads from a query, in the order that it wants them."""
    arrays: Arrays
    held_out: HeldOut | None = None
    """What the audit of the reference rests on."""


@dataclass(frozen=True, eq=False)
class Markers:
    """What sets a model's types apart. Each array is (types, genes)."""

    weights: np.ndarray
    """How much a gene speaks for a type."""
    means: np.ndarray | None = None
    """Its mean share of a cell's counts, for a model that has seen reference cells."""
    detected: np.ndarray | None = None
    """The share of cells that have it."""

    def top(self, count: int, found: np.ndarray | bool = True) -> np.ndarray:
        """The genes (types, count) that speak most for each type, among those `found`."""
        return np.argsort(-np.where(found, self.weights, -np.inf), axis=1, kind="stable")[:, :count]


@dataclass(frozen=True, eq=False)
class Block:
    """Query cells over a model's genes."""

    counts: csr_matrix
    totals: np.ndarray
    """Each cell's sum over all the query's genes, not only the model's."""
    samples: np.ndarray | None = None
    """Each cell's sample, numbered from 0; None where the query is one sample."""
    all_genes: csr_matrix | None = None
    """The same cells over the query's own genes, which are the same in the sample and in every block."""

    @property
    def sample_codes(self) -> np.ndarray:
        """`samples`, or zeros where the query is one sample."""
        return np.zeros(len(self.totals), int) if self.samples is None else self.samples


@dataclass(frozen=True, eq=False)
class Query:
    """What a method may know of a query before it scores the first block."""

    found: np.ndarray
    """Whether the query has each of the model's genes. The others are zero in every block."""
    sample: Block | None
    """A bounded seeded sample; None under `per_cell=True` and for methods that do not adapt."""
    has_depth: bool = True
    """False for normalised values, whose sums say nothing of how deeply a cell was sequenced."""
    n_samples: int = 1
    """How many samples the whole query has. `sample` may lack some of them."""
    find: Callable[[list[str]], GeneMatch] | None = None
    """Matches further genes of the reference to the columns of `Block.all_genes`."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A method's answer for a block."""

    probabilities: np.ndarray
    """(cells, types), float32."""
    embedding: np.ndarray | None = None
    novelty: np.ndarray | None = None
    novel: np.ndarray | None = None
    """Whether each cell is of no reference type."""
    shallow: np.ndarray | None = None
    """Whether each cell has too few counts for the model. Empty cells are always taken to."""
    atypical: np.ndarray | None = None
    """Whether each cell is unlike the reference's cells of its likeliest type. `novel` takes precedence."""


@dataclass(frozen=True, eq=False)
class Replay:
    """How held-out reference cells were called at a query's depth."""

    truth: np.ndarray
    called: np.ndarray
    weights: np.ndarray
    """These give the cells the query's proportions of types."""


class Scorer(Protocol):
    """The second phase of prediction: a pure function of a block, which can be pickled."""

    def __call__(self, block: Block) -> Scores: ...


@runtime_checkable
class CalibratedScorer(Scorer, Protocol):
    """A scorer that has also judged the query."""

    @property
    def found(self) -> np.ndarray:
        """The model's genes that it takes as measured."""

    @property
    def replay(self) -> Replay | None:
        """None where the query is too unlike the reference for its held-out cells to stand for it."""


@dataclass(frozen=True)
class Abilities:
    streams: bool = False
    """Trains in bounded memory. Every method predicts in blocks."""
    per_cell: bool = True
    """Can answer for a cell without looking at the others."""
    adapts: bool = False
    """Wants `Query.sample`."""
    embeds: bool = False
    calibrates: bool = False
    """Gives a `CalibratedScorer`."""
    side_by_side: bool = False
    """Its scorer's operations are small and on the CPU, so it runs inside `own_threads`."""
    resumes: bool = False
    """Uses `Runtime.checkpoint`."""
    literal_genes: bool = False
    """Matches genes by their exact names alone, as the program that trained the model does."""


@dataclass(frozen=True)
class Method:
    """A module in `methods/` defines one of these as `METHOD`."""

    settings: type
    """A frozen dataclass. Each field has a default that is a number, text, a boolean or a tuple of numbers."""
    fit: Callable[[Reference, Any, Runtime], Fitted] | None
    """None where the models come from another program."""
    prepare: Callable[[Arrays, Any, Query, Runtime], Scorer]
    """The first phase of prediction: fit whatever depends on the query."""
    preprocessing: str
    """How counts become the method's input, in a sentence for the model file and the report."""
    abilities: Abilities = field(default_factory=Abilities)
    markers: Callable[[Arrays], Markers] | None = None
    facts: Callable[[Arrays], dict[str, Any]] = lambda arrays: {}
    """What `denota inspect` adds about a model of this method."""
    gene_notes: Callable[[Arrays, list[str], list[str], np.ndarray], tuple[list[str], list[str]]] | None = None
    """From the arrays, types, genes and the genes found: decisions and warnings, in place of the usual ones."""
    view: Callable[[Cells], Cells] = lambda cells: cells
    """How the method reads each of a query's files, before they are joined. It may add genes after the file's own."""
    upgrade: Callable[[Arrays], Arrays] = lambda arrays: arrays
    """Completes the migration of an older file's arrays, where that takes the method's own arithmetic."""
