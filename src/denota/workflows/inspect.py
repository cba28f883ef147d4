"""`denota inspect`: what denota sees in a data set or a model."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from denota.cells.cells import Cells
from denota.cells.samples import concatenate
from denota.errors import DenotaError
from denota.io.labels.reading import label_candidates
from denota.io.reading import open_samples
from denota.model.file import model_format
from denota.options import ReadOptions


def inspect(paths: Sequence[Path], options: ReadOptions | None = None) -> dict[str, Any]:
    """The facts about a model, or about the data at `paths`, as values that JSON can hold."""
    if len(paths) == 1 and _is_model(paths[0]):
        from denota.workflows.loading import load

        return load(paths[0], device="cpu").describe()
    samples = open_samples(paths, options)
    cells = concatenate(samples, ", ".join(map(str, paths)))
    totals, detected = np.concatenate([_stored_sums(sample) for sample in samples.values()], axis=1)
    total = float(totals.sum())
    return {
        "kind": "data",
        "cells": cells.n_cells,
        "genes": cells.n_genes,
        "total": int(total) if total.is_integer() else total,
        "scale": cells.scale,
        "layer": cells.layer,
        "layers": [] if cells.source is None else list(cells.source.layers),
        "samples": {name: sample.n_cells for name, sample in samples.items()},
        "median_total": float(np.median(totals)),
        "median_genes_detected": float(np.median(detected)),
        "empty_cells": int((detected == 0).sum()),
        "first_barcodes": cells.obs.index[:3].tolist(),
        "first_genes": cells.gene_names[:3].tolist(),
        "duplicate_genes": int(cells.gene_names.duplicated().sum()),
        "label_columns": {name: int(cells.obs[name].nunique()) for name in label_candidates(cells)},
        "decisions": list(cells.decisions),
    }


def _is_model(path: Path) -> bool:
    """A model's file, or a name that `--model` takes."""
    if not path.exists():
        from denota.annotation.sources.finding import model_path

        with suppress(DenotaError):
            path = model_path(path)
    return model_format(path) is not None


def as_lines(facts: dict[str, Any]) -> list[str]:
    """The facts for a person to read."""
    width = max(map(len, facts)) + 2
    shown = {name: value for name, value in facts.items() if name != "decisions" and value not in ([], {}, None)}
    lines = [f"{name.replace('_', ' '):<{width}}{_brief(value)}" for name, value in shown.items()]
    return lines + facts.get("decisions", [])


def _brief(value: Any, limit: int = 12) -> str:
    if isinstance(value, dict):
        return _brief([f"{name} ({_brief(entry)})" for name, entry in value.items()])
    if isinstance(value, list | tuple):
        return ", ".join(map(_brief, value[:limit])) + (
            f" and {len(value) - limit:,} more" if len(value) > limit else ""
        )
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _stored_sums(cells: Cells) -> np.ndarray:
    """Each cell's sum as stored, and its number of detected genes. Any value that a command would refuse is refused."""
    sums = np.zeros((2, cells.n_cells))
    for rows in cells.ranges():
        block = cells.checked(np.arange(rows.start, rows.stop)).astype(np.float64)
        block.eliminate_zeros()
        sums[:, rows.start : rows.stop] = block @ np.ones(cells.n_genes), np.diff(block.indptr)
    return sums
