"""A study's `Annotation`: each cell's row, and then what can be said of them all."""

from dataclasses import replace

import numpy as np
import pandas as pd

from denota.annotation.prediction.genes import StudyGenes
from denota.annotation.prediction.phases import Request, Trained, predict_study
from denota.annotation.prediction.study import Study
from denota.annotation.prediction.tables import cell_table, top_probabilities
from denota.annotation.results import Annotation
from denota.annotation.summaries import accuracy, groups
from denota.annotation.summaries.genes import gene_warnings, marker_expression, zero_filled
from denota.cells.samples import concatenate, summarised

MOST_PROBABILITIES = 50_000_000
"""Cells times types. A larger table takes over 200 MB of memory and 400 MB as text, and nearly all of it is zero."""


def predict(model: Trained, study: Study, request: Request) -> Annotation:
    """The tables of cells, the verdict, and the warnings about genes."""
    return _with_metadata(_predict(model, _as_viewed(model, study), request)[0], study)


def annotate(model: Trained, study: Study, *, per_cell: bool, markers: bool, client: object) -> Annotation:
    """`predict`, and the summaries."""
    small = study.cells.n_cells * len(model.hierarchy.types) <= MOST_PROBABILITIES
    viewed, rng = _as_viewed(model, study), np.random.default_rng(model.runtime.seed)
    request = Request(per_cell, embedding=True, probabilities=small, client=client)
    result, genes, empty = _predict(model, viewed, request)
    table = result.cells
    result.warnings += accuracy.status_warnings(table[["status"]][~empty])
    if result.expected_accuracy is not None:
        result.warnings += accuracy.accuracy_warnings(result.expected_accuracy, table)
    if result.embedding is not None and table["novelty"].notna().any():
        from denota.annotation.summaries.novel_groups import group_novel_cells

        table["novel_group"], result.novel_groups = group_novel_cells(study.cells, table, result.embedding, rng)
    if markers and model.method.markers is not None:
        known, types = model.method.markers(model.arrays), model.hierarchy.types
        result.marker_expression = marker_expression(known, types, viewed.cells, genes.joined, table, rng)
    if study.clusters is not None:
        clusters = study.clusters
        if isinstance(clusters, str):
            from denota.annotation.sources.clustering import find_clusters

            table["cluster"] = clusters = find_clusters(study.cells, model.runtime.seed)
        table["cluster_label"], result.clusters, lines = groups.vote(table, clusters)
        result.warnings += lines
    if study.groups is not None:
        result.composition, lines = groups.composition(table[~empty], study.groups[~empty], result.levels)
        result.warnings += lines
    return _with_metadata(result, study)


def _with_metadata(result: Annotation, study: Study) -> Annotation:
    result.metadata = [name for name in study.shown if name not in result.cells]
    for name in result.metadata:
        result.cells[name] = study.cells.obs[name].array
    return result


def _as_viewed(model: Trained, study: Study) -> Study:
    files = {name: model.method.view(cells) for name, cells in study.files.items()}
    if all(files[name] is cells for name, cells in study.files.items()):
        return study
    joined = concatenate(files, study.cells.name)
    decisions = tuple(dict.fromkeys([*study.cells.decisions, *joined.decisions]))
    return replace(study, files=files, cells=replace(joined, obs=study.cells.obs, decisions=decisions))


def _predict(model: Trained, study: Study, request: Request) -> tuple[Annotation, StudyGenes, np.ndarray]:
    """The tables, where the genes are, and which barcodes are empty droplets."""
    types, abilities = model.hierarchy.types, model.method.abilities
    genes = StudyGenes.of(
        model.genes,
        study.files,
        study.cells,
        gene_list=model.provenance.get("gene_list"),
        literal=abilities.literal_genes,
    )
    outcome = predict_study(model, study, genes, request)
    prediction = outcome.prediction
    table = cell_table(prediction, model.hierarchy, study)
    result = Annotation(table, None, genes.table(), hierarchy=model.hierarchy, provenance=model.provenance)
    if request.probabilities:
        result.probabilities = pd.DataFrame(prediction.probabilities, table.index, types, copy=False)
    else:
        result.top_probabilities = top_probabilities(prediction, types, table.index)
    result.embedding = prediction.embedding if prediction.embedding.shape[1] else None
    judged, first_look = table[["status", "novelty"]][~outcome.foreign], model.provenance.get("first_look", False)
    result.fits, result.verdict = accuracy.judge_fit(judged, trusted=model.trusted, first_look=first_look)
    result.warnings += [result.verdict] * (result.fits is False) + outcome.warnings
    result.decisions += [*study.decisions, *outcome.decisions]
    _note_genes(result, model, study, genes, outcome.measured)
    if model.provenance.get("simulated"):
        result.decisions.append("Expected accuracy is withheld, as the model was trained on simulated cells.")
    elif outcome.replay is not None and result.fits is not False:
        result.expected_accuracy = accuracy.expected_accuracy(outcome.replay, types)
    elif abilities.calibrates:
        result.decisions.append(
            "Expected accuracy is withheld, as cross-validation in the reference cannot predict it for this query."
        )
    return result, genes, outcome.empty


def _note_genes(result: Annotation, model: Trained, study: Study, genes: StudyGenes, measured: np.ndarray) -> None:
    method, types = model.method, model.hierarchy.types
    markers = None if method.markers is None else method.markers(model.arrays)
    decided, warned = [], []
    firsts = {place: study.files[name] for name, place in reversed(genes.files.items())}
    for place, match in enumerate(genes.matches):
        cells, found = study.cells if len(genes.matches) == 1 else firsts[place], match.found & measured
        if method.gene_notes is None:
            decisions, warnings = list[str](), gene_warnings(markers, types, found, cells)
        else:
            decisions, warnings = method.gene_notes(model.arrays, types, model.genes, found)
        decided += [*match.decisions, *decisions]
        warned += [*match.warnings, *warnings]
    names = [cells.name for cells in firsts.values()]
    result.decisions += summarised(dict.fromkeys(decided), names)
    result.warnings += summarised(dict.fromkeys(warned), names)
    result.decisions += zero_filled(genes.joined.found, measured, study.cells)
