"""`compare`: clusters and markers before and after denoising."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.stats import mode

from denota.analysis.agreement import agreement, matches
from denota.analysis.comparison import Comparison
from denota.analysis.components import Components, find_components, per_depth, variable_genes
from denota.analysis.denoised import BLOCK_CELLS, LAYER, Denoised, denoise_now, stored_layer
from denota.analysis.graph import leiden, leiden_with_count, neighbour_graph
from denota.analysis.groups import Design
from denota.analysis.layouts import check_layout, lay_out, sample_keeping_rare
from denota.analysis.markers import STATUSES, Filters, find_markers
from denota.cells.cells import Cells
from denota.errors import DenotaError, DenotaWarning
from denota.io.reading import Data, open_cells
from denota.options import ReadOptions
from denota.progress import track

FEWEST_CELLS, FEWEST_GENES = 20, 10
LEAST_DETECTED = 3
"""Genes seen in fewer cells are left out."""
LEAST_SAMPLED = 200
"""A sample keeps this many cells of each named group."""


def compare(
    data: Data,
    *,
    groupby: str | None = None,
    groups: Sequence[str] | None = None,
    sample: str | None = None,
    labels: str | None = None,
    min_effect: float = 0.5,
    min_pct: float = 0.1,
    min_diff_pct: float = 0.0,
    exclusive: bool = False,
    components: int = 30,
    neighbours: int = 20,
    resolution: float = 0.8,
    layout: str | Sequence[str] = (),
    color: Sequence[str] = (),
    max_cells: int = 10_000,
    method: str | None = None,
    batch: str | None = None,
    reading: ReadOptions | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
) -> Comparison:
    """Compare clusters and markers before and after denoising. `data` is not changed.

    Denoised values are `layers["denoised"]`. Without that layer, or given a `method` or `batch`, they are computed.

    Markers are those of the clusters, of each group of the column `groupby`, or of two `groups` of it against each
    other. A marker has a log2 fold change of `min_effect` on either matrix, and is observed in a share `min_pct` of the
    group and in `min_diff_pct` more than of the others; if `exclusive`, in at most 5% of the others. With a column of
    replicates as `sample`, it is tested on pseudobulks.

    `labels` is a column of known types: by default `cell_type` if there is one, or else `groupby`. Each `layout`
    (`tsne`, `umap`, `pca`) is computed and kept; the report also colours it by each column in `color`. Of more than
    `max_cells` cells a sample is analysed, and the others take the clusters of their neighbours in it.
    """
    filters, layouts = Filters(min_effect, min_pct, min_diff_pct, exclusive), _check_layouts(layout)
    _check_sizes(components, neighbours, resolution, max_cells)
    cells = _open_observed(data, reading := reading or ReadOptions())
    design = Design.read(cells, groupby, groups, sample)
    labels = labels or ("cell_type" if "cell_type" in cells.obs and cells.obs["cell_type"].nunique() > 1 else groupby)
    known = None if labels is None else pd.Series(cells.column(labels, "--labels"), name=labels)
    for column in color:
        cells.column(column, "--color")
    rows = _sample(cells, design, max_cells, seed)
    counts, genes = _expressed(cells, rows)
    names = cells.var.index[genes]

    denoised = None if method or batch else stored_layer(data, cells, reading)
    denoised = denoised or denoise_now(cells, method or "denota", batch, seed, device, progress)
    matrices = {"original": per_depth(counts), "denoised": denoised.normalised(rows, genes)}
    spaces = {name: find_components(x, variable_genes(x), components, seed) for name, x in matrices.items()}
    clusters = _cluster(spaces, neighbours, resolution, seed).set_axis(cells.obs.index[rows]).rename_axis("barcode")

    groupings = design.at(rows).groupings(clusters)
    p_values, doubts = design.at(rows).test(counts, groupings, spaces["original"].genes, seed)
    found = [find_markers(each, *matrices.values(), names, p, filters) for each, p in zip(groupings, p_values, strict=True)]  # fmt: skip
    del matrices
    markers, expression = (pd.concat(tables, ignore_index=True) for tables in zip(*found, strict=True))
    kinds = {
        "grouping": pd.CategoricalDtype([each.name for each in groupings]),
        "status": pd.CategoricalDtype(STATUSES),
    }

    decisions = [denoised.source, *_on_sampling(len(rows), cells.n_cells), design.describe()]
    for doubt in doubts:
        warnings.warn(doubt, DenotaWarning, stacklevel=2)
    return Comparison(
        clusters=_for_every_cell(clusters, rows, cells, genes, denoised, spaces, progress),
        markers=markers.astype(kinds),
        matches=matches(clusters),
        agreement=agreement(clusters, None if known is None else known.iloc[rows]),
        components=pd.concat({name: space.table(names) for name, space in spaces.items()}, names=["matrix"])
        .reset_index("matrix")
        .reset_index(drop=True),
        variable_genes=_variable_genes(spaces, names),
        expression=expression,
        cells=cells.obs.iloc[rows].rename_axis("barcode").assign(**{name: clusters[name].array for name in clusters}),
        scores={name: space.scores for name, space in spaces.items()},
        layouts=_lay_out(spaces, layouts, clusters.index, seed),
        labels=labels,
        color=list(dict.fromkeys(filter(None, [*color, groupby, labels]))),
        methods=(
            f"{' '.join(decisions[:-1])} Each matrix was scaled to 10,000 counts a cell and logged. Its "
            f"{len(spaces['original'].genes):,} most variable genes were standardised and reduced to "
            f"{len(spaces['original'].variance)} principal components with scanpy, and the graph of {neighbours} shared "
            f"nearest neighbours was clustered by Leiden's method at resolution {resolution:g}. A marker has a log2 "
            f"fold change of mean expression of at least {min_effect:g}. {decisions[-1]}"
        ),
        evidence=denoised.evidence,
        decisions=[*cells.decisions, *decisions],
        warnings=doubts,
    )


def _check_layouts(layout: str | Sequence[str]) -> list[str]:
    return [check_layout(name) for name in dict.fromkeys([layout] if isinstance(layout, str) else layout)]


def _check_sizes(components: int, neighbours: int, resolution: float, max_cells: int) -> None:
    limits = {
        "--components": (components, 2),
        "--neighbours": (neighbours, 2),
        "--max-cells": (max_cells, FEWEST_CELLS),
    }
    for flag, (value, least) in limits.items():
        if value < least:
            raise DenotaError(f"{flag} must be at least {least}, not {value}.")
    if not 0 < resolution <= 20:
        raise DenotaError(f"--resolution must be above 0 and at most 20, not {resolution}.")


def _open_observed(data: Data, reading: ReadOptions) -> Cells:
    if reading.layer == LAYER:
        raise DenotaError(
            f"--layer names the observed counts, which cannot be {LAYER!r}: tests on those find anything."
        )
    return open_cells(data, reading)


def _sample(cells: Cells, design: Design, limit: int, seed: int) -> np.ndarray:
    if design.groups is None:
        return cells.sample(limit, seed)
    return sample_keeping_rare(design.groups, limit, seed, LEAST_SAMPLED)


def _on_sampling(sampled: int, cells: int) -> list[str]:
    if sampled == cells:
        return []
    return [
        f"A random {sampled:,} of the {cells:,} cells were analysed (--max-cells), and the others took the clusters of "
        "their nearest neighbours among them."
    ]


def _expressed(cells: Cells, rows: np.ndarray) -> tuple[csr_matrix, np.ndarray]:
    """The counts of the genes that enough of the cells at `rows` have, and the positions of those genes."""
    counts = cells.take(rows)
    counts.eliminate_zeros()
    genes = np.flatnonzero(counts.getnnz(axis=0) >= LEAST_DETECTED)
    if len(rows) < FEWEST_CELLS or len(genes) < FEWEST_GENES:
        raise DenotaError(
            f"A comparison needs {FEWEST_CELLS} cells and {FEWEST_GENES} genes that are seen in {LEAST_DETECTED} of "
            f"them. {cells.name} has {len(rows):,} cells and {len(genes):,} such genes."
        )
    return counts[:, genes], genes


def _cluster(spaces: dict[str, Components], neighbours: int, resolution: float, seed: int) -> pd.DataFrame:
    graphs = {name: neighbour_graph(space.scores, neighbours) for name, space in spaces.items()}
    clusters = pd.DataFrame({name: leiden(graph, resolution, seed) for name, graph in graphs.items()})
    before, after = clusters.nunique()
    equal = clusters["denoised"] if before == after else leiden_with_count(graphs["denoised"], before, seed)
    return clusters.assign(denoised_equal=equal)


def _for_every_cell(
    clusters: pd.DataFrame,
    rows: np.ndarray,
    cells: Cells,
    genes: np.ndarray,
    denoised: Denoised,
    spaces: dict[str, Components],
    progress: bool,
) -> pd.DataFrame:
    """The sample's `clusters`, with each other cell in those that most of its nearest sampled cells are in."""
    sampled = np.isin(np.arange(cells.n_cells), rows)
    voters = {name: clusters[name].cat.codes.to_numpy() for name in clusters}
    codes = pd.DataFrame(0, range(cells.n_cells), clusters.columns, np.int32)
    codes.iloc[rows] = pd.DataFrame(voters).to_numpy(np.int32)
    others = np.flatnonzero(~sampled)
    starts = range(0, len(others), BLOCK_CELLS)
    for start in track(starts, "Placing the other cells", total=len(starts), show=progress and len(starts) > 1):
        index = others[start : start + BLOCK_CELLS]
        before = spaces["original"].nearest_cells(per_depth(cells.take(index)[:, genes]))
        after = spaces["denoised"].nearest_cells(denoised.normalised(index, genes))
        votes = [mode(voters[name][before if name == "original" else after], axis=1).mode for name in clusters]
        codes.iloc[index] = np.column_stack(votes).astype(np.int32)
    named = {name: pd.Categorical.from_codes(codes[name], dtype=clusters[name].dtype) for name in clusters}
    return pd.DataFrame(named | {"sampled": sampled}, cells.obs.index.rename("barcode"))


def _variable_genes(spaces: dict[str, Components], names: pd.Index) -> pd.DataFrame:
    either = np.union1d(*(space.genes for space in spaces.values()))
    return pd.DataFrame({"gene": names[either]} | {name: np.isin(either, each.genes) for name, each in spaces.items()})


def _lay_out(spaces: dict[str, Components], layouts: list[str], barcodes: pd.Index, seed: int) -> pd.DataFrame:
    tables = []
    for layout in layouts:
        for matrix, space in spaces.items():
            x, y = lay_out(space.scores, layout, seed)[1].T
            tables.append(pd.DataFrame({"matrix": matrix, "layout": layout, "barcode": barcodes, "x": x, "y": y}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["matrix", "layout"])
