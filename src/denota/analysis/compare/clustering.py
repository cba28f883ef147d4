"""Clusters of a subsample of cells, on the original and on the denoised matrix, and their extension to every cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.stats import mode

from denota.analysis.compare.components import DEPTH, Components, Values, find_components, variable_genes
from denota.analysis.compare.denoised import BLOCK_CELLS, Denoised
from denota.analysis.graph import leiden, merged, neighbour_graph
from denota.analysis.layouts import lay_out
from denota.cells.arithmetic import cell_totals, scaled
from denota.cells.cells import Cells
from denota.cells.matrix import spans
from denota.errors import DenotaError
from denota.progress import track

FEWEST_CELLS, FEWEST_GENES = 20, 10
LEAST_DETECTED = 3
"""Genes seen in fewer cells are left out."""


@dataclass(frozen=True)
class ClusteringSettings:
    components: int
    neighbours: int
    resolution: float

    def __post_init__(self) -> None:
        for name, (least, most) in {"components": (2, 200), "neighbours": (5, 200), "resolution": (0.001, 20)}.items():
            if not least <= getattr(self, name) <= most:
                raise DenotaError(f"`{name}=` must be from {least} to {most}, not {getattr(self, name)}.")


@dataclass(frozen=True, eq=False)
class AnalysedCells:
    """The cells and genes that are analysed."""

    cells: Cells
    rows: np.ndarray
    genes: np.ndarray
    counts: csr_matrix

    @classmethod
    def take(cls, cells: Cells, rows: np.ndarray) -> Self:
        counts = cells.take(rows)
        counts.eliminate_zeros()
        genes = np.flatnonzero(counts.getnnz(axis=0) >= LEAST_DETECTED)
        if len(rows) < FEWEST_CELLS or len(genes) < FEWEST_GENES:
            raise DenotaError(
                f"A comparison needs {FEWEST_CELLS} cells, and {FEWEST_GENES} genes that are each seen in "
                f"{LEAST_DETECTED}, but {cells.name} gives {len(rows):,} and {len(genes):,}."
            )
        return cls(cells, rows, genes, counts[:, genes])

    @property
    def names(self) -> pd.Index:
        return self.cells.gene_names[self.genes]

    @property
    def barcodes(self) -> pd.Index:
        return self.cells.obs.index[self.rows].rename("barcode")


@dataclass(frozen=True, eq=False)
class Clustering:
    analysed: AnalysedCells
    variable: dict[str, np.ndarray]
    """The variable genes of each matrix."""
    spaces: dict[str, Components]
    clusters: pd.DataFrame
    """Of the sampled cells: `original`, `denoised`, `original_equal` and `denoised_equal`."""

    @classmethod
    def find(
        cls,
        analysed: AnalysedCells,
        matrices: Mapping[str, Values],
        settings: ClusteringSettings,
        types: int | None,
        seed: int,
    ) -> Self:
        """The equal number of clusters is the smaller of the two, or the number of known `types` if that is less."""
        depths = cell_totals(analysed.counts)
        variable = {name: variable_genes(values) for name, values in matrices.items()}
        # The same genes for both, so that the values alone differ. A denoised gene's dispersion is partly the model's.
        spaces = {
            name: find_components(values, variable["original"], depths, settings.components, seed)
            for name, values in matrices.items()
        }
        graphs = {name: neighbour_graph(space.scores, settings.neighbours) for name, space in spaces.items()}
        found = {name: leiden(graph, settings.resolution, seed) for name, graph in graphs.items()}
        # Joining mends clusters that were cut too finely. Both sides start finer, so that both have that advantage.
        fine = {name: leiden(graph, 2 * settings.resolution, seed) for name, graph in graphs.items()}
        count = min(len(clusters.categories) for clusters in (*found.values(), *fine.values()))
        count = count if types is None else min(count, types)
        found |= {f"{name}_equal": merged(fine[name], space.scores, count) for name, space in spaces.items()}
        return cls(analysed, variable, spaces, pd.DataFrame(found, analysed.barcodes))

    def of_every_cell(self, denoised: Denoised, progress: bool) -> pd.DataFrame:
        """The clusters, with each cell outside the sample in those that most of its nearest sampled cells are in."""
        cells, genes = self.analysed.cells, self.analysed.genes
        voters = np.column_stack([column.cat.codes for _, column in self.clusters.items()])
        codes = np.full((cells.n_cells, voters.shape[1]), -1, voters.dtype)
        codes[self.analysed.rows] = voters
        others = np.flatnonzero(~(sampled := codes[:, 0] >= 0))
        blocks = [others[span] for span in spans(len(others), BLOCK_CELLS)]
        for index in track(blocks, "Placing the other cells", total=len(blocks), show=progress and len(blocks) > 1):
            before = self.spaces["original"].nearest_cells(scaled(cells.take(index)[:, genes], DEPTH))
            after = self.spaces["denoised"].nearest_cells(denoised.normalised(index, genes))
            originals = self.clusters.columns.str.startswith("original")
            codes[index] = mode(np.where(originals, voters[before], voters[after]), axis=1).mode
        named = {
            name: pd.Categorical.from_codes(column, dtype=kind)
            for (name, kind), column in zip(self.clusters.dtypes.items(), codes.T, strict=True)
        }
        return pd.DataFrame(named | {"sampled": sampled}, cells.obs.index.rename("barcode"))

    def components(self) -> pd.DataFrame:
        tables = {name: space.table(self.analysed.names) for name, space in self.spaces.items()}
        return pd.concat(tables, names=["matrix"]).reset_index("matrix").reset_index(drop=True)

    def variable_genes(self) -> pd.DataFrame:
        either = np.union1d(*self.variable.values())
        chosen = {name: np.isin(either, genes) for name, genes in self.variable.items()}
        return pd.DataFrame({"gene": self.analysed.names[either]} | chosen)

    def layouts(self, names: Sequence[str], seed: int) -> pd.DataFrame:
        tables = [
            pd.DataFrame({"matrix": matrix, "layout": name, "barcode": self.analysed.barcodes, "x": x, "y": y})
            for name in names
            for matrix, space in self.spaces.items()
            for x, y in [lay_out(space.scores, name, seed)[1].T]
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["matrix", "layout"])

    def describe(self, settings: ClusteringSettings) -> str:
        space = self.spaces["original"]
        return (
            f"Each matrix was scaled to {space.depth:,.0f} counts a cell and logged. With scanpy, the "
            f"{len(space.genes):,} most variable genes of the original were reduced, unstandardised, to "
            f"{len(space.variance)} principal components of each. The graph of {settings.neighbours} shared nearest "
            f"neighbours was clustered by Leiden's method at resolution {settings.resolution:g}. For an equal number "
            "of clusters, those at twice that resolution were joined by average linkage of their centres."
        )
