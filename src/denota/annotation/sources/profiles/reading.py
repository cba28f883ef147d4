"""A table of profiles as shares of each sample's expression, with the type that each sample is of."""

import math
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from denota.cells.genes.table import are_known
from denota.cells.groups import as_text
from denota.cells.names import GENE_ID, share, spread
from denota.cells.scale import LARGEST_LOG
from denota.errors import DenotaError, listing
from denota.io.formats import read_source
from denota.options import ReadOptions

ProfileSource: TypeAlias = pd.DataFrame | str | PathLike[str]

MOST_PROFILES = 2000
TOP_GENE = 0.2
"""In most profiles no gene has this share. If one would once a logarithm is undone, there was none."""
_REPLICATE = re.compile(r"(?i)(.+?)[ _.-]+(?:rep(?:licate)?|donor|sample|mouse)[ _.-]?[0-9a-z]\d*")
_REPEATED = re.compile(r"(.+?)(?:\.|\.\.\.)\d+")
_NUMBERED = re.compile(r"(.+?)[ _.-]+\d+")


@dataclass(frozen=True, eq=False)
class Profiles:
    name: str
    genes: list[str]
    shares: np.ndarray
    """(samples, genes). Each row adds up to 1."""
    types: list[str]
    """Of each sample."""
    decisions: list[str]


def read_profiles(profiles: ProfileSource, options: ReadOptions | None = None) -> Profiles:
    options = options or ReadOptions()
    name, table = _open(profiles, options)
    if _types_are_rows(table, options):
        table = table.T
    if not 2 <= table.shape[1] <= MOST_PROFILES or len(table) < 2:
        raise DenotaError(
            f"Profiles need genes and 2 to {MOST_PROFILES:,} columns of numbers, and {name} has {len(table):,} genes "
            f"and {table.shape[1]:,}. Give labelled cells as a reference instead, and lists of genes to `fit_markers`."
        )
    values, columns = table.to_numpy(np.float64, na_value=np.nan).T, [as_text(it).strip() for it in table.columns]
    if np.isinf(values).any():
        raise DenotaError(f"{name} holds infinite values. Give the profiles before their logarithm was taken.")
    measured = ~np.isnan(values).any(axis=0)
    if measured.mean() < 0.5:
        gaps = [column for column, row in zip(columns, values, strict=True) if np.isnan(row).any()]
        raise DenotaError(
            f"Most genes of {name} lack a value in {listing(gaps)}. Fill in zeros, or drop these columns."
        )
    linear, scale = _linear(values[:, measured], name, options)
    if empty := [column for column, row in zip(columns, linear, strict=True) if not row.any()]:
        raise DenotaError(f"{name} has no expression at all for {listing(empty)}. Drop these columns.")
    shares = linear / linear.sum(axis=1, keepdims=True)
    types = _without_replicates(columns, shares)
    if len(set(types)) < 2:
        raise DenotaError(f"All the columns of {name} are of one type, {types[0]!r}. At least two are needed.")
    lines = [f"{len(set(types)):,} types over {measured.sum():,} genes; {scale}."]
    if repeated := [kind for kind in dict.fromkeys(types) if types.count(kind) > 1]:
        lines.append(f"took several columns for replicates of each of {listing(repeated)}.")
    if not measured.all():
        lines.append(f"left out {(~measured).sum():,} genes that lack a value in some column.")
    genes = [as_text(gene) for gene in table.index[measured]]
    return Profiles(name, genes, shares, types, [f"{name}: {line}" for line in lines])


def _open(profiles: ProfileSource, options: ReadOptions) -> tuple[str, pd.DataFrame]:
    if isinstance(profiles, str | PathLike):
        source = read_source(Path(profiles).expanduser(), options)
        values = source.main.matrix.load()
        values = values.toarray() if issparse(values) else values
        return Path(profiles).name, pd.DataFrame(values, source.obs.index, source.main.var.index)
    if not isinstance(profiles, pd.DataFrame):
        raise DenotaError(f"`profiles=` takes a DataFrame or a path, not a {type(profiles).__name__}.")
    table, text = profiles.select_dtypes("number"), profiles.select_dtypes(exclude="number")
    if pd.api.types.is_integer_dtype(table.index) and text.shape[1]:
        table = table.set_axis(text.iloc[:, 0])
    if isinstance(table.columns, pd.MultiIndex):  # types over their replicates
        table = table.set_axis(table.columns.get_level_values(0), axis=1)
    return "The table of profiles", table


def _types_are_rows(table: pd.DataFrame, options: ReadOptions) -> bool:
    if options.orientation is not None:
        return options.orientation == "cells-by-genes"
    if min(table.shape) < 15:  # too few to judge by, since B, T and NK are also the names of genes
        return table.shape[1] > table.shape[0] > 0
    rows, columns = (are_known(names).mean() + share(GENE_ID, names) for names in map(spread, table.axes))
    return columns > rows if abs(columns - rows) > 0.3 else table.shape[1] > table.shape[0]


def _linear(values: np.ndarray, name: str, options: ReadOptions) -> tuple[np.ndarray, str]:
    """Means have no ladder of counts to show their scale, as cells have, so it is judged by sums and skew."""
    negative = values.min() < 0
    if negative and np.median(np.abs(values.mean(axis=0))) < 0.5 * np.median(values.std(axis=0)):
        raise DenotaError(
            f"The genes of {name} are centred, as z-scores are. Give levels of expression, logged or not."
        )
    logged = options.scale == "logged" or (options.scale is None and (options.log_base is not None or negative))
    if negative and not logged:
        raise DenotaError(f"{name} holds negative values, so they cannot be {options.scale}. Check `scale=`.")
    if logged and values.max() > 3 * LARGEST_LOG:
        raise DenotaError(f"{name} holds values from {values.min():.3g} to {values.max():.3g}, which are not logs.")
    if not logged and (options.scale is not None or values.max() > LARGEST_LOG or _are_level(values)):
        return values, "values taken as not logged"

    def unlogged(base: float) -> np.ndarray:
        return base**values if negative else base**values - 1

    # Natural logs of counts per 10,000 end at 9.2. Bulk data runs higher, and is customarily in base 2.
    usual = 2.0 if negative or values.max() > math.log(1e4) else math.e
    exact = next((base for base in (math.e, 2.0, 10.0) if _are_level(unlogged(base))), None)
    base = options.log_base or exact or usual
    linear = unlogged(base)
    if not logged and exact is None and (values.max() < 1 or _top_gene(linear) > TOP_GENE > 2 * _top_gene(values)):
        return values, "values taken as not logged (see `scale=`)"
    return linear, f"values taken as logs of base {'e' if base == math.e else f'{base:g}'} (see `scale=`, `log_base=`)"


def _are_level(values: np.ndarray) -> bool:
    totals = values.sum(axis=1)
    return bool(totals.max() < 1.002 * totals.min())


def _top_gene(values: np.ndarray) -> float:
    return float(np.median(values.max(axis=1) / values.sum(axis=1).clip(min=1e-12)))


def _without_replicates(columns: list[str], shares: np.ndarray) -> list[str]:
    """Each column's type. `Endothelial 1` and `Endothelial 2` may well be two types, so a number is not enough."""

    def stem(pattern: re.Pattern[str], column: str) -> str:
        return match[1] if (match := pattern.fullmatch(column)) else column

    # R and pandas number a repeated heading from its second time on.
    types = [bare if (bare := stem(_REPEATED, column)) in columns else column for column in columns]
    types = [stem(_REPLICATE, kind) for kind in types]
    types = [kind if types.count(kind) > 1 else column for kind, column in zip(types, columns, strict=True)]
    stems = np.array([stem(_NUMBERED, column) for column in types])
    if types != columns or (stems == np.array(columns)).any() or not 2 <= len(set(stems)) <= len(stems) * 2 / 3:
        return types
    # Every column is numbered. They are replicates if each is most like another of its name.
    likeness = np.corrcoef(np.sqrt(shares)) - 2 * np.eye(len(stems))
    has_others = pd.Series(stems).duplicated(keep=False).to_numpy()
    return stems.tolist() if (stems[likeness.argmax(axis=1)] == stems)[has_others].mean() > 0.7 else types
