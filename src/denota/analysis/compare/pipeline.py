"""`compare`: clusters and markers before and after denoising."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from denota.analysis.compare.agreement import CLUSTERINGS, agreement, matches
from denota.analysis.compare.clustering import (
    FEWEST_CELLS,
    AnalysedCells,
    ClusteringSettings,
    Spaces,
    find_clusters,
    of_every_cell,
)
from denota.analysis.compare.denoised import find_denoised
from denota.analysis.compare.groups import GroupDesign
from denota.analysis.compare.markers import MarkerFilters, find_markers
from denota.analysis.compare.results import Comparison
from denota.analysis.layouts import check_layout, sample_keeping_rare
from denota.cells.cells import Cells
from denota.cells.interpretation import check_observed
from denota.denoising.evidence.results import KEY, on_unsupported
from denota.denoising.inputs.cell_calling import Batch, CalledCells
from denota.denoising.inputs.matching import find_wanted
from denota.errors import DenotaError, DenotaWarning
from denota.io.output.tables import with_sample
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet
from denota.model.runtime import Runtime
from denota.options import ReadOptions

LEAST_SAMPLED = 200
"""A sample keeps this many cells of each named group."""
MOST_GENES = 12
"""To draw. Each takes a figure."""


def compare(
    data: Data,
    *,
    groupby: str | None = None,
    groups: Sequence[str] | None = None,
    sample: Batch = None,
    sheet: Sheet | None = None,
    independent: bool = False,
    labels: str | None = None,
    min_effect: float = 0.5,
    min_pct: float = 0.1,
    min_diff_pct: float = 0.0,
    exclusive: bool = False,
    cluster_on: Literal["embedding", "components"] = "embedding",
    components: int = 30,
    neighbours: int = 20,
    resolution: float = 0.8,
    layout: str | Sequence[str] = (),
    color: str | Sequence[str] = (),
    genes: str | Sequence[str] = (),
    max_cells: int = 10_000,
    method: str | None = None,
    batch: Batch = None,
    layer: str | None = None,
    key: str = KEY,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
) -> Comparison:
    """Compare clusters and markers before and after denoising. `data` is not changed.

    Denoised values are `layers[key]`. Without that layer, or given a `method` or `batch`, they are computed. `layer`
    names the observed counts, if denota should not decide. Empty droplets are left out. The denoised cells are
    clustered on the denoiser's embedding or, with `cluster_on="components"`, on their principal components.

    Markers are those of the clusters, of each group of the column `groupby`, or of two `groups` of it against each
    other. A marker has a log2 fold change of `min_effect` on either matrix, and is observed in a share `min_pct` of the
    group and in `min_diff_pct` more than of the others; if `exclusive`, in at most 5% of the others. With replicates,
    it is tested on pseudobulks. `sample` is their column, which denota finds by itself for a `groupby`; `False` takes
    cells as the replicates. Any column may come from `sheet`, a table with a row for each sample. Groups are
    tested as clusters are, unless `independent` vouches that they were not found from these counts.

    `labels` is a column of known types: by default `cell_type` if there is one, or else `groupby`. Each `layout`
    (`tsne`, `umap`, `pca`) is computed and kept, and a report also colours it by each column in `color` and each of
    `genes`. Of more than `max_cells` cells a sample is analysed, and the others take their neighbours' clusters.
    """
    filters = MarkerFilters(min_effect, min_pct, min_diff_pct, exclusive)
    settings = ClusteringSettings(components, neighbours, resolution, cluster_on)
    layouts = [check_layout(name) for name in _distinct(layout)]
    called = _call_cells(_open_observed(data, layer, key), batch, sample, sheet, key, seed)
    cells = called.cells
    design = GroupDesign.read(cells, groupby, groups, sample, independent=independent)
    # Integration is meant to mix whole samples, so clusters are not scored against them.
    labels, known = _known_types(cells, labels, None if design.are_whole_samples else groupby)
    for column in _distinct(color):
        cells.column(column, "color")
    rows, chosen = _rows(cells, design, max_cells, seed), _chosen(cells, _distinct(genes))

    # Training comes first, so that its cells and the analysed ones are never in memory together.
    afresh = method is not None or batch is not None
    denoised = find_denoised(called, key, method, afresh=afresh, runtime=Runtime(seed, device, progress))
    analysed, design = AnalysedCells.take(cells, rows, chosen), design.at(rows)
    spaces = Spaces.find(analysed, denoised, settings)
    clusters = find_clusters(spaces, settings, None if known is None else known.nunique(), seed)
    groupings = design.groupings(clusters)
    tested = design.test(analysed.counts, groupings, spaces.variable["original"], seed)
    doubts = [*denoised.warnings, *tested.warnings]
    gene_table = pd.DataFrame({"gene": analysed.names})
    if denoised.supported is not None:
        gene_table["denoised_supported"] = supported = denoised.supported[analysed.genes]
        doubts += on_unsupported(analysed.names[analysed.chosen][~supported[analysed.chosen]])
    after = denoised.blocks(analysed.rows, analysed.genes)
    markers = find_markers(groupings, tested.p_values, analysed.counts, after, gene_table, filters)

    for doubt in doubts:
        warnings.warn(doubt, DenotaWarning, stacklevel=2)
    source, sampling = denoised.decisions[0], _on_sampling(len(analysed.rows), cells.n_cells)
    decisions = [*cells.decisions, *called.droplets.decisions, *denoised.decisions, *sampling, *design.decisions]
    decisions += tested.decisions
    if cluster_on == "embedding" and spaces.embedding is None:
        decisions.append("The denoised values come with no embedding, so their principal components are clustered.")
    obs = cells.obs.iloc[analysed.rows].rename(columns=_unreserved).set_axis(analysed.barcodes)

    def by_cell(table: pd.DataFrame) -> pd.DataFrame:
        return with_sample(table, cells, np.resize(analysed.rows, len(table))) if len(table) else table

    return Comparison(
        clusters=with_sample(of_every_cell(clusters, spaces, progress), cells),
        markers=markers.table,
        differences=markers.differences,
        expression=markers.expression,
        matches=matches(clusters),
        agreement=agreement(clusters, None if known is None else known.iloc[analysed.rows]),
        components=spaces.component_table(),
        variable_genes=spaces.variable_table(),
        genes=by_cell(spaces.chosen_table()),
        cells=obs.assign(**{name: clusters[name].array for name in CLUSTERINGS}),
        scores=spaces.points,
        layouts=by_cell(spaces.layouts(layouts, seed)),
        groupby=groupby,
        labels=labels and _unreserved(labels),
        color=_distinct([_unreserved(name) for name in (*_distinct(color), groupby, labels) if name]),
        methods=" ".join([source, *sampling, spaces.describe(settings), filters.describe(), tested.method]),
        evidence=denoised.evidence,
        decisions=decisions,
        warnings=doubts,
    )


def _distinct(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _unreserved(column: str) -> str:
    """A name for a column of `obs` that none of the clusterings has."""
    return f"{column} (given)" if column in CLUSTERINGS else column


def _open_observed(data: Data, layer: str | None, key: str) -> Cells:
    cells = open_cells(data, ReadOptions(layer=layer))
    if cells.layer == key:
        raise DenotaError(f"The layer {key!r} cannot stand for the observed counts too. Name those with `layer=`.")
    check_observed(cells)
    return cells


def _call_cells(barcodes: Cells, batch: Batch, sample: Batch, sheet: Sheet | None, key: str, seed: int) -> CalledCells:
    """The droplets that denoising marked as empty have no denoised values, so its call stands."""
    marked = barcodes.obs.get(f"{key}_empty")
    empty = marked.to_numpy() if marked is not None and marked.dtype == bool else None
    return CalledCells.find(barcodes, batch, seed, sheet, empty=empty, replicates=sample or None)


def _chosen(cells: Cells, genes: list[str]) -> np.ndarray:
    if len(genes) > MOST_GENES:
        raise DenotaError(f"`genes=` takes at most {MOST_GENES} genes to draw, not {len(genes)}.")
    columns = np.array([found[0] for found in find_wanted(cells, genes)] if genes else [], int)
    return columns[~cells.gene_names[columns].duplicated()]


def _known_types(cells: Cells, labels: str | None, groupby: str | None) -> tuple[str | None, pd.Series | None]:
    labels = labels or ("cell_type" if "cell_type" in cells.obs and cells.obs["cell_type"].nunique() > 1 else groupby)
    if labels is None:
        return None, None
    known = pd.Series(cells.column(labels, "labels"), name=_unreserved(labels))
    if known.nunique() < 2:
        raise DenotaError(f"`labels=` needs a column of at least two types, and {labels!r} has {known.nunique()}.")
    return labels, known


def _rows(cells: Cells, design: GroupDesign, limit: int, seed: int) -> np.ndarray:
    if limit < FEWEST_CELLS:
        raise DenotaError(f"`max_cells=` must be at least {FEWEST_CELLS}, not {limit}.")
    if design.groups is None:
        return cells.sample(limit, seed)
    return sample_keeping_rare(design.groups, limit, seed, LEAST_SAMPLED)


def _on_sampling(sampled: int, cells: int) -> list[str]:
    if sampled == cells:
        return []
    return [
        f"A random {sampled:,} of the {cells:,} cells were analysed (`max_cells=`), and the rest took the clusters of "
        "their nearest neighbours among them."
    ]
