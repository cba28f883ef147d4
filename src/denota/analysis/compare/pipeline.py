"""`compare`: clusters and markers before and after denoising."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.analysis.compare.agreement import CLUSTERINGS, agreement, matches
from denota.analysis.compare.clustering import FEWEST_CELLS, AnalysedCells, Clustering, ClusteringSettings
from denota.analysis.compare.components import DEPTH
from denota.analysis.compare.denoised import find_denoised
from denota.analysis.compare.groups import GroupDesign
from denota.analysis.compare.markers import MarkerFilters, find_markers
from denota.analysis.compare.results import Comparison
from denota.analysis.layouts import check_layout, sample_keeping_rare
from denota.cells.arithmetic import scaled
from denota.cells.cells import Cells
from denota.cells.interpretation import check_observed
from denota.denoising.evidence.results import KEY
from denota.errors import DenotaError, DenotaWarning
from denota.io.reading import Data, open_cells
from denota.model.runtime import Runtime
from denota.options import ReadOptions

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
    color: str | Sequence[str] = (),
    max_cells: int = 10_000,
    method: str | None = None,
    batch: str | None = None,
    layer: str | None = None,
    key: str = KEY,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
) -> Comparison:
    """Compare clusters and markers before and after denoising. `data` is not changed.

    Denoised values are `layers[key]`. Without that layer, or given a `method` or `batch`, they are computed. `layer`
    names the observed counts, if denota should not decide.

    Markers are those of the clusters, of each group of the column `groupby`, or of two `groups` of it against each
    other. A marker has a log2 fold change of `min_effect` on either matrix, and is observed in a share `min_pct` of the
    group and in `min_diff_pct` more than of the others; if `exclusive`, in at most 5% of the others. With a column of
    replicates as `sample`, it is tested on pseudobulks.

    `labels` is a column of known types: by default `cell_type` if there is one, or else `groupby`. Each `layout`
    (`tsne`, `umap`, `pca`) is computed and kept, and a report also colours it by each column in `color`. Of more than
    `max_cells` cells a sample is analysed, and the others take the clusters of their neighbours in it.
    """
    filters, settings = (
        MarkerFilters(min_effect, min_pct, min_diff_pct, exclusive),
        ClusteringSettings(components, neighbours, resolution),
    )
    layouts = [check_layout(name) for name in _distinct(layout)]
    cells = _open_observed(data, layer, key)
    design = GroupDesign.read(cells, groupby, groups, sample)
    labels, known = _known_types(cells, labels, groupby)
    for column in _distinct(color):
        cells.column(column, "color")
    analysed = AnalysedCells.take(cells, _rows(cells, design, max_cells, seed))
    design = design.at(analysed.rows)

    denoised = find_denoised(cells, key, method, batch, Runtime(seed, device, progress))
    before, after = scaled(analysed.counts, DEPTH), denoised.normalised(analysed.rows, analysed.genes)
    types = None if known is None else known.nunique()
    clustering = Clustering.find(analysed, {"original": before, "denoised": after}, settings, types, seed)
    groupings = design.groupings(clustering.clusters)
    p_values, doubts = design.test(analysed.counts, groupings, clustering.variable["original"], seed)
    markers = find_markers(groupings, p_values, before, after, analysed.names, filters)
    del before, after

    for doubt in doubts:
        warnings.warn(doubt, DenotaWarning, stacklevel=2)
    decisions = [denoised.source, *_on_sampling(len(analysed.rows), cells.n_cells)]
    obs = cells.obs.iloc[analysed.rows].rename(columns=_unreserved).set_axis(analysed.barcodes)
    return Comparison(
        clusters=clustering.of_every_cell(denoised, progress),
        markers=markers.table,
        differences=markers.differences,
        expression=markers.expression,
        matches=matches(clustering.clusters),
        agreement=agreement(clustering.clusters, None if known is None else known.iloc[analysed.rows]),
        components=clustering.components(),
        variable_genes=clustering.variable_genes(),
        cells=obs.assign(**{name: clustering.clusters[name].array for name in CLUSTERINGS}),
        scores={name: space.scores for name, space in clustering.spaces.items()},
        layouts=clustering.layouts(layouts, seed),
        groupby=groupby,
        labels=labels and _unreserved(labels),
        color=_distinct([_unreserved(name) for name in (*_distinct(color), groupby, labels) if name]),
        methods=" ".join([*decisions, clustering.describe(settings), filters.describe(), design.describe()]),
        evidence=denoised.evidence,
        decisions=[*cells.decisions, *decisions, *design.decisions],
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
