"""From what a file holds to `Cells`: which way round, which matrix, which features and which scale."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.genes.features import choose_gene_column, feature_kinds, other_genomes
from denota.cells.names import rows_are_genes
from denota.cells.scale import CLOSENESS, Scale, UnusableValuesError, is_smoothed, judge
from denota.cells.source import Source
from denota.errors import DenotaError, listing
from denota.options import ReadOptions

_COUNTS = re.compile(r"(?i)(?<!log)(?<!norm)count|umi|raw")
# These can pass for counts by their values, but are a part of them or a model's output.
_DERIVED = re.compile(r"(?i)unspliced|ambiguous|nascent|denoised|imputed|ambient|background|velocity|mask|^M[su]$")
# Whole counts too, but what a method made of the original ones. They are read only if those are not there.
_CORRECTED = re.compile(r"(?i)(?<![a-z])sct|corrected|adjusted|soupx|decontx|cellbender|downsampl|spliced|mature")
_SAMPLE_RUNS, _RUN_LENGTH, _SAMPLE_VALUES = 24, 8, 150_000


class NoCountsError(DenotaError):
    """A data set has cells and genes, but not one count."""


def decide(source: Source, options: ReadOptions, model_genes: Sequence[str] = (), like: Cells | None = None) -> Cells:
    """The `Cells` of a source, with a line for each decision. `like` was judged before, maybe on the same genes."""
    _check(source, options)
    source = _oriented(source, options, model_genes)
    cells, scale = _best_layer(source, options, like)
    where = f"{cells.layer}, which holds " if len(source.layers) > 1 else ""
    overrides = ["layer"] * (len(source.layers) > 1) + ["scale"] + ["log_base"] * scale.assumed_base
    lines = [
        *source.decisions,
        f"reading {where}{scale} ({', '.join(map(options.spell, overrides))}).",
        *cells.decisions,
    ]
    gene_column = choose_gene_column(cells.var, options, source.name)
    if gene_column is not None:
        lines.append(f"genes are named by the column {gene_column!r} ({options.spell('gene_column')}).")
    return replace(
        cells,
        scale=scale.stored,
        values=scale.values,
        restoration=scale.restoration,
        gene_column=gene_column,
        decisions=tuple(f"{source.name}: {line}" for line in lines),
    )


def check_observed(cells: Cells) -> None:
    """Refuse denoised values, for work that tells signal from noise by the counts."""
    if cells.values != "whole" and is_smoothed(_sample(cells)):
        raise DenotaError(
            f"{cells.name} has no zeros in {cells.layer!r}, so those values were denoised or imputed. They cannot "
            "stand for the observed counts: tests on them find structure in noise. Give the counts, with "
            f"{cells.options.spell('layer')} if they are in the same file."
        )


def _check(source: Source, options: ReadOptions) -> None:
    if options.log_base is not None and not 1 < options.log_base < np.inf:
        raise DenotaError(f"{options.spell('log_base')} must be above 1, not {options.log_base}.")
    for parameter, value, allowed in [
        ("scale", options.scale, ("counts", "normalised", "logged")),
        ("orientation", options.orientation, ("cells-by-genes", "genes-by-cells")),
    ]:
        if value not in (None, *allowed):
            raise DenotaError(f"{options.spell(parameter)} takes {listing(allowed)}, not {value!r}.")
    if not source.layers:
        raise DenotaError(f"{source.name} holds no matrix.")
    for name, layer in source.layers.items():
        if layer.matrix.shape != (len(source.obs), len(layer.var)):
            height, width = layer.matrix.shape
            raise DenotaError(
                f"{source.name} is damaged: its matrix {name} is {height:,} by {width:,}, but it has "
                f"{len(source.obs):,} and {len(layer.var):,} names."
            )
    if not len(source.obs) or not any(len(layer.var) for layer in source.layers.values()):
        raise DenotaError(f"{source.name} is empty: it has no cells or no genes.")


def _oriented(source: Source, options: ReadOptions, model_genes: Sequence[str]) -> Source:
    if source.rows == "cells":
        return source
    if options.orientation is None:
        turn = rows_are_genes(source, model_genes, options)
    else:
        turn = options.orientation == "genes-by-cells"
    if turn or source.rows == "unknown":
        rows, columns = ("genes", "cells") if turn else ("cells", "genes")
        line = f"rows are {rows} and columns are {columns} ({options.spell('orientation')})."
        source = replace(source, decisions=(*source.decisions, line))
    return source.transposed() if turn else source


def _best_layer(source: Source, options: ReadOptions, like: Cells | None) -> tuple[Cells, Scale]:
    """The main matrix if it holds counts. Otherwise the one that comes closest to counts, over the most genes."""
    usable, faults = [], []
    for position, name in enumerate(_candidates(source, options)):
        cells = _rna(source, name, options, like)
        sample = _sample(cells)
        if name != next(iter(source.layers)) and not options.layer and is_smoothed(sample):
            continue
        try:
            scale = judge(sample, options, source.log_base)
        except UnusableValuesError as fault:
            faults.append(f"{name if len(source.layers) > 1 else 'its matrix'} {fault}")
            continue
        closeness = CLOSENESS.index(scale.values)
        original = not _CORRECTED.search(name)
        usable.append(((closeness, original, cells.n_genes, scale.stored == "counts", -position), cells, scale))
        # Candidates come widest first, so none after this can be better. A given scale is about the first.
        if (scale.stored, scale.values) == ("counts", "whole") or options.scale or options.log_base:
            break
        if name == source.counts and scale.stored == "counts":
            return cells, scale
    if not usable:
        others = [name for name in source.layers if name not in _candidates(source, options) and "denoised" not in name]
        advice = f"Choose another with {options.spell('layer')}: {listing(others, 20)}" if others else "Give raw counts"
        error = NoCountsError if len(faults) == 1 and not sample.count_nonzero() else DenotaError
        raise error(f"{source.name} has no usable matrix: {'; '.join(faults)}. {advice}.")
    return max(usable, key=lambda choice: choice[0])[1:]


def _candidates(source: Source, options: ReadOptions) -> list[str]:
    if options.layer and options.layer != source.assay:
        name = {"raw.X": "raw", "raw/X": "raw"}.get(
            options.layer, re.sub(f"^(layers|{source.assay})/", "", options.layer)
        )
        if options.layer not in source.layers and name not in source.layers:
            raise DenotaError(
                f"{source.name} has no matrix {options.layer!r} for {options.spell('layer')}. "
                f"It has: {listing(source.layers, 30)}."
            )
        return [options.layer if options.layer in source.layers else name]
    main, *others = source.layers
    others = [name for name in others if source.layers[name].automatic and not _DERIVED.search(name)]

    def order(name: str) -> tuple[bool, int, bool, bool]:
        return bool(_CORRECTED.search(name)), -len(source.layers[name].var), not _COUNTS.search(name), name == "raw"

    names = [main, *sorted(others, key=order)]
    # A scale that the user gives is about the main matrix.
    return names if options.scale or options.log_base else sorted(names, key=lambda name: name != source.counts)


def _rna(source: Source, name: str, options: ReadOptions, like: Cells | None) -> Cells:
    """The RNA features of one layer, as stored."""
    layer = source.layers[name]
    cells = Cells(source.name, layer.matrix, source.obs, layer.var, layer=name, source=source, options=options)
    if like and like.columns is None and like.var is layer.var:
        return cells
    kinds = feature_kinds(layer.var)
    kinds[other_genomes(layer.var, kinds == "", options, source.name)] = "other-genome"
    aside = Counter(kinds[kinds != ""])
    if not aside:
        return cells
    counted = ", ".join(f"{count:,} {kind}" for kind, count in aside.items())
    columns = np.flatnonzero(kinds == "")
    if not len(columns):
        raise DenotaError(f"{source.name} has no RNA features, only {counted} features.")
    line = f"set aside {counted} features, which leaves {len(columns):,} genes."
    return replace(cells, var=layer.var.iloc[columns], columns=columns, decisions=(line,))


def _sample(cells: Cells) -> csr_matrix:
    """Cells from all along the file, which may be sorted. Neighbours cost a compressed file nothing extra."""
    starts = np.linspace(0, max(0, cells.n_cells - _RUN_LENGTH), _SAMPLE_RUNS).astype(int)
    index = np.unique(starts[:, None] + np.arange(min(_RUN_LENGTH, cells.n_cells)))
    sample = cells.stored(index)
    if sample.nnz < 1000 and len(index) < cells.n_cells:  # most droplets of an unfiltered run are empty
        sample = cells.stored(cells.sample(20_000, seed=0))
    return sample[:: 1 + min(sample.nnz // _SAMPLE_VALUES, sample.shape[0] // 32)]
