"""Clusters of a subsample of cells, before and after denoising, and their extension to every cell."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.stats import mode

from denota.analysis.compare.components import DEPTH, Components, Moments, find_components, variable_genes
from denota.analysis.compare.denoised import Denoised
from denota.analysis.graph import leiden, merged, neighbour_graph
from denota.analysis.layouts import lay_out
from denota.analysis.neighbours import nearest
from denota.cells.arithmetic import cell_totals, scaled
from denota.cells.cells import BLOCK_ROWS, Cells
from denota.cells.matrix import spans
from denota.errors import DenotaError
from denota.progress import track

FEWEST_CELLS, FEWEST_GENES = 20, 10
LEAST_DETECTED = 3
"""Genes seen in fewer cells are left out, unless they were asked for."""
VOTERS = 15
SPACES = ("embedding", "components")


@dataclass(frozen=True)
class ClusteringSettings:
    components: int
    neighbours: int
    resolution: float
    cluster_on: str

    def __post_init__(self) -> None:
        for name, (least, most) in {"components": (2, 200), "neighbours": (5, 200), "resolution": (0.001, 20)}.items():
            if not least <= getattr(self, name) <= most:
                raise DenotaError(f"`{name}=` must be from {least} to {most}, not {getattr(self, name)}.")
        if self.cluster_on not in SPACES:
            raise DenotaError(f"`cluster_on=` is {' or '.join(map(repr, SPACES))}, not {self.cluster_on!r}.")


@dataclass(frozen=True, eq=False)
class AnalysedCells:
    """The cells and genes that are analysed."""

    cells: Cells
    rows: np.ndarray
    genes: np.ndarray
    counts: csr_matrix
    chosen: np.ndarray
    """The positions in `genes` of those that the user wants drawn."""

    @classmethod
    def take(cls, cells: Cells, rows: np.ndarray, chosen: np.ndarray) -> Self:
        counts = cells.take(rows)
        counts.eliminate_zeros()
        genes = np.flatnonzero(counts.getnnz(axis=0) >= LEAST_DETECTED)
        if len(rows) < FEWEST_CELLS or len(genes) < FEWEST_GENES:
            raise DenotaError(
                f"A comparison needs {FEWEST_CELLS} cells, and {FEWEST_GENES} genes that are each seen in "
                f"{LEAST_DETECTED}, but {cells.name} gives {len(rows):,} and {len(genes):,}."
            )
        genes = np.union1d(genes, chosen)
        return cls(cells, rows, genes, counts[:, genes], np.searchsorted(genes, chosen))

    @property
    def names(self) -> pd.Index:
        return self.cells.gene_names[self.genes]

    @property
    def barcodes(self) -> pd.Index:
        return self.cells.obs.index[self.rows].rename("barcode")


@dataclass(frozen=True, eq=False)
class Spaces:
    """Where the analysed cells lie, in the `original` and in the `denoised` matrix."""

    analysed: AnalysedCells
    denoised: Denoised
    variable: dict[str, np.ndarray]
    components: dict[str, Components]
    embedding: np.ndarray | None
    """The denoiser's, if it stands for the denoised matrix."""
    chosen: dict[str, np.ndarray]
    """The values (cells, genes) of the genes to be drawn, for each 10,000 counts."""

    @classmethod
    def find(cls, analysed: AnalysedCells, denoised: Denoised, settings: ClusteringSettings) -> Self:
        # The same genes for both, so that the values alone differ. A denoised gene's dispersion is partly the model's.
        genes, depths = variable_genes(analysed.counts), cell_totals(analysed.counts)
        kept = np.concatenate([genes, analysed.chosen])
        before = scaled(analysed.counts[:, kept], DEPTH, depths)
        after, moments = np.empty(before.shape, np.float32), Moments.empty(len(analysed.genes))
        for rows, values in denoised.blocks(analysed.rows, analysed.genes):
            after[rows] = values[:, kept]
            moments.add(values)
        dispersed = moments.variable_genes()
        components = {
            name: find_components(values[:, : len(genes)], genes, depths, settings.components)
            for name, values in {"original": before, "denoised": after}.items()
        }
        chosen = {"original": before[:, len(genes) :].toarray(), "denoised": after[:, len(genes) :].copy()}
        embed = denoised.embed if settings.cluster_on == "embedding" else None
        embedding = None if embed is None else embed(analysed.rows)
        return cls(analysed, denoised, {"original": genes, "denoised": dispersed}, components, embedding, chosen)

    @property
    def points(self) -> dict[str, np.ndarray]:
        points = {name: components.scores for name, components in self.components.items()}
        return points if self.embedding is None else points | {"denoised": self.embedding}

    def place(self, index: np.ndarray) -> dict[str, np.ndarray]:
        """`points` of further cells."""
        genes, variable = self.analysed.genes, self.variable["original"]
        before = self.components["original"].project(
            scaled(self.analysed.cells.take(index)[:, genes], DEPTH)[:, variable]
        )
        if self.embedding is not None and self.denoised.embed is not None:
            return {"original": before, "denoised": self.denoised.embed(index)}
        after = [
            self.components["denoised"].project(part[:, variable]) for _, part in self.denoised.blocks(index, genes)
        ]
        return {"original": before, "denoised": np.vstack(after)}

    def component_table(self) -> pd.DataFrame:
        tables = {name: components.table(self.analysed.names) for name, components in self.components.items()}
        return pd.concat(tables, names=["matrix"]).reset_index("matrix").reset_index(drop=True)

    def variable_table(self) -> pd.DataFrame:
        either = np.union1d(*self.variable.values())
        chosen = {name: np.isin(either, genes) for name, genes in self.variable.items()}
        return pd.DataFrame({"gene": self.analysed.names[either]} | chosen)

    def chosen_table(self) -> pd.DataFrame:
        analysed, supported = self.analysed, self.denoised.supported
        table = pd.DataFrame(
            {
                "gene": np.repeat(analysed.names[analysed.chosen], len(analysed.rows)),
                "barcode": np.tile(analysed.barcodes, len(analysed.chosen)),
                **{name: values.T.ravel() for name, values in self.chosen.items()},
            }
        )
        if supported is not None:
            table["denoised_supported"] = np.repeat(supported[analysed.genes[analysed.chosen]], len(analysed.rows))
        return table

    def layouts(self, names: Sequence[str], seed: int) -> pd.DataFrame:
        tables = [
            pd.DataFrame({"matrix": matrix, "layout": name, "barcode": self.analysed.barcodes, "x": x, "y": y})
            for name in names
            for matrix, points in self.points.items()
            for x, y in [lay_out(points, name, seed)[1].T]
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["matrix", "layout"])

    def describe(self, settings: ClusteringSettings) -> str:
        own = self.components["original"]
        after = (
            "reduced in the same way, over the same genes"
            if self.embedding is None
            else "represented by the denoiser's embedding"
        )
        return (
            f"The observed counts were normalised to {own.depth:,.0f} per cell and log-transformed, and the "
            f"{len(own.genes):,} most variable genes were reduced, unscaled, to {len(own.variance)} principal "
            f"components. The denoised cells were {after}. Each graph of {settings.neighbours} shared nearest "
            f"neighbours was clustered by the Leiden algorithm (Traag et al. 2019) at resolution "
            f"{settings.resolution:g}. For an equal number of clusters, those at twice that resolution were merged by "
            "average linkage of their centres."
        )


def find_clusters(spaces: Spaces, settings: ClusteringSettings, types: int | None, seed: int) -> pd.DataFrame:
    """The analysed cells' `original`, `denoised`, `original_equal` and `denoised_equal`. No two share a number.

    The equal number of clusters is the smaller of the two, or the number of known `types` if that is less.
    """
    graphs = {name: neighbour_graph(points, settings.neighbours) for name, points in spaces.points.items()}
    found = {name: leiden(graph, settings.resolution, seed) for name, graph in graphs.items()}
    # Joining mends clusters that were cut too finely. Both sides start finer, so that both have that advantage.
    fine = {name: leiden(graph, 2 * settings.resolution, seed) for name, graph in graphs.items()}
    count = min(len(clusters.categories) for clusters in (*found.values(), *fine.values()))
    count = count if types is None else min(count, types)
    found |= {f"{name}_equal": merged(fine[name], points, count) for name, points in spaces.points.items()}
    numbers = map(str, itertools.count())
    numbered = {name: own.rename_categories([next(numbers) for _ in own.categories]) for name, own in found.items()}
    return pd.DataFrame(numbered, spaces.analysed.barcodes)


def of_every_cell(clusters: pd.DataFrame, spaces: Spaces, progress: bool) -> pd.DataFrame:
    """`clusters`, with each cell that was not analysed in those that most of its nearest analysed cells are in."""
    cells, voters = spaces.analysed.cells, np.column_stack([column.cat.codes for _, column in clusters.items()])
    codes = np.full((cells.n_cells, voters.shape[1]), -1, voters.dtype)
    codes[spaces.analysed.rows] = voters
    others = np.flatnonzero(~(sampled := codes[:, 0] >= 0))
    blocks, originals = (
        [others[span] for span in spans(len(others), BLOCK_ROWS)],
        clusters.columns.str.startswith("orig"),
    )
    for index in track(blocks, "Placing the other cells", total=len(blocks), show=progress and len(blocks) > 1):
        before, after = (nearest(spaces.points[name], VOTERS, new)[1] for name, new in spaces.place(index).items())
        codes[index] = mode(np.where(originals, voters[before], voters[after]), axis=1).mode
    named = {
        name: pd.Categorical.from_codes(column, dtype=kind)
        for (name, kind), column in zip(clusters.dtypes.items(), codes.T, strict=True)
    }
    return pd.DataFrame(named | {"sampled": sampled}, cells.obs.index.rename("barcode"))
