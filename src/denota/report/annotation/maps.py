"""The maps of an annotation."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.analysis.integrated_map import IntegratedSpace, landmarks, model_points
from denota.analysis.layouts import LAYOUTS, lay_out
from denota.annotation.prediction import UNKNOWN
from denota.annotation.results import Annotation
from denota.cells.arithmetic import gene_totals, log_scaled
from denota.cells.cells import Cells
from denota.cells.groups import as_groups
from denota.cells.names import heading_key
from denota.denoising.inputs.variable_genes import variable_genes
from denota.io.output.tables import with_sample
from denota.report.annotation.figures import STATUS_COLOURS, type_colours
from denota.report.maps import GENE_LEVELS, MAP_CELLS, CellMap, GeneLevels, Panel, drawn_cells, placed
from denota.report.plot import Plot
from denota.report.style import colours_of, only_largest

MOST_GENES, MOST_MARKERS = 1000, 500
"""The page carries this many genes, which adds under a megabyte to it."""
MARKERS_OF_A_TYPE = 20
MOST_FURTHER_COLUMNS = 12
HOVERED = ("barcode", "label", "status", "plausible", "best_guess", "confidence", "novelty", "novel_group", "sample")
_CONDITION = re.compile(r".*(condition|treatment|disease|diagnosis|genotype|timepoint).*|stim(ulation)?|group")


def mapped_cells(
    annotation: Annotation, layout: str = "umap", seed: int = 0, query: Cells | None = None
) -> tuple[pd.DataFrame, str]:
    """A bounded sample of the cells with their places, indexed by position, and the name of the layout.

    Without the `query`'s counts or a stored layout, the map is of the model's embedding alone.
    """
    rows = landmarks(annotation, MAP_CELLS, seed)
    if layout == "umap" and annotation.layout is not None:
        name, places = LAYOUTS[layout][0], annotation.layout[rows]
    elif query is None:
        name, places = lay_out(model_points(annotation, rows), layout, seed)
    else:
        name, places = lay_out(IntegratedSpace.fit(annotation, query, rows, seed).points, layout, seed)
    cells = annotation.cells.iloc[rows]
    # A confidence chooses among the reference's types, so it says nothing of a cell that is of none.
    confidences = ["confidence", *(f"confidence_{level}" for level in annotation.levels)]
    cells = cells.assign(**{name: cells[name].where(cells["label"] != UNKNOWN) for name in confidences})
    if "plausible" in cells and annotation.probabilities is not None:
        cells = cells.assign(plausible=_with_probabilities(cells, annotation.probabilities.iloc[rows]))
    if query is not None:
        conditions = [name for name in query.obs if _CONDITION.fullmatch(heading_key(name)) and name not in cells]
        cells = cells.assign(**{name: as_groups(query.obs[name].iloc[rows]) for name in conditions})
        cells = with_sample(cells, query, rows)
    return placed(cells, places).set_axis(rows), name


def _with_probabilities(cells: pd.DataFrame, probabilities: pd.DataFrame) -> np.ndarray:
    """The column `plausible`, with the probability after each alternative of an ambiguous cell."""
    texts, values = cells["plausible"].to_numpy(object, copy=True), probabilities.to_numpy()
    columns = {name: column for column, name in enumerate(probabilities.columns)}
    for row in np.flatnonzero((cells["status"] == "ambiguous") & cells["plausible"].notna()):
        names = texts[row].split(" | ")
        if all(name in columns for name in names):  # a type's own name can hold a bar
            texts[row] = " | ".join(f"{name} ({values[row, columns[name]]:.0%})" for name in names)
    return texts


def novel_colours(annotation: Annotation) -> dict[str, str]:
    return {} if annotation.novel_groups is None else colours_of(annotation.novel_groups["group"])


def _panel(annotation: Annotation, column: str) -> Panel:
    palettes = dict.fromkeys(["label", "best_guess", "cluster_label"], type_colours(annotation))
    palettes |= {"status": STATUS_COLOURS, "novel_group": novel_colours(annotation)}
    title = column.replace("_", " ").capitalize()
    if column.removeprefix("label_") in annotation.levels and column.startswith("label_"):
        title, palettes[column] = f"Level: {column.removeprefix('label_')}", palettes["label"]
    is_confidence = column.partition("_")[0] == "confidence"
    is_marked = column not in ["status", "sample", *annotation.metadata] and not _CONDITION.fullmatch(
        heading_key(column)
    )
    subgroups = "novel_group" if column == "label" and annotation.novel_groups is not None else None
    palette = palettes.get(column, {})
    return Panel(title, column, palette=palette, probability=is_confidence, marked=is_marked, subgroups=subgroups)


def _further_columns(annotation: Annotation, cells: pd.DataFrame) -> list[str]:
    """Those that describe the samples, and are not part of the annotation."""
    names = ["sample", *annotation.metadata, *(name for name in cells if _CONDITION.fullmatch(heading_key(name)))]
    return [name for name in dict.fromkeys(names) if name in cells and cells[name].nunique() > 1]


def _table(cells: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    wanted = dict.fromkeys([*HOVERED, *columns, "layout_1", "layout_2"])
    return cells[[name for name in wanted if name in columns or (name in cells and cells[name].notna().any())]]


def _caption(annotation: Annotation, cells: pd.DataFrame, layout: str) -> str:
    aligned = " Samples are aligned, so a state that differs only between them may be hidden." * ("sample" in cells)
    return drawn_cells(len(cells), len(annotation.cells), layout) + aligned


def embedding(annotation: Annotation, cells: pd.DataFrame, layout: str, columns: Sequence[str]) -> Plot:
    """The mapped `cells`, in a panel for each of `columns`."""
    table, title = _table(cells, columns), f"Cells by {' and '.join(columns)}"
    chart = CellMap(table, [_panel(annotation, column) for column in columns], layout)
    return Plot("cells_by_sample", title, _caption(annotation, cells, layout), table, chart)


def explorer(annotation: Annotation, cells: pd.DataFrame, layout: str, genes: GeneLevels | None) -> CellMap:
    """One panel, by label, that the page can colour by anything else."""
    levels = [f"label_{level}" for level in annotation.levels]
    columns = [*levels, "status", "novel_group", "cluster_label", "confidence", "novelty", "doublet_score"]
    columns = [name for name in columns if name in cells and cells[name].notna().any()]
    columns += _further_columns(annotation, cells)[:MOST_FURTHER_COLUMNS]
    views = [_panel(annotation, column) for column in columns]
    return CellMap(_table(cells, columns), [_panel(annotation, "label")], layout, views, genes)


def main_map(annotation: Annotation, chart: CellMap) -> Plot:
    caption = _caption(annotation, chart.cells, chart.layout) + only_largest(chart.cells["label"].nunique())
    return Plot("cells_label", "Map", caption, chart.cells, chart)


def by_sample(annotation: Annotation, cells: pd.DataFrame, layout: str) -> Plot | None:
    """The same map by sample and by condition, where there are several."""
    further = _further_columns(annotation, cells)
    conditions = [name for name in further if name != "sample"]
    # The one that the user grouped by or that is named as one, or else the one of fewest values.
    conditions.sort(key=lambda name: (not _CONDITION.fullmatch(heading_key(name)), cells[name].nunique()))
    conditions.sort(key=lambda name: name != annotation.params.get("groupby"))
    columns = [name for name in ["sample", *conditions[:1]] if name in further]
    return embedding(annotation, cells, layout, columns) if columns else None


def gene_levels(query: Cells, cells: pd.DataFrame, markers: Sequence[str]) -> GeneLevels | None:
    """The expression in the mapped `cells` of `markers`, and of the most variable genes."""
    counts, names = query.take(cells.index.to_numpy()), query.gene_names
    usable = np.flatnonzero((gene_totals(counts) > 0) & ~names.duplicated())
    marking = pd.Series(usable, names[usable]).reindex(markers).dropna().unique().astype(int)[:MOST_MARKERS]
    others = np.setdiff1d(usable, marking)
    if len(others) > MOST_GENES - len(marking):
        others = others[variable_genes(counts[:, others], MOST_GENES - len(marking))]
    chosen = np.concatenate([marking, others])
    if not len(chosen):
        return None
    values = log_scaled(counts, 1e4)[:, chosen].T.tocsr()
    highest = values.max(axis=1).toarray().ravel()
    values.data = np.ceil((GENE_LEVELS - 1) * (values.data / np.repeat(highest, np.diff(values.indptr))))
    return GeneLevels(list(names[chosen]), values.astype(np.uint8).toarray(), highest.astype(float).round(1).tolist())
