"""The study's layout: which sample and condition each cell is of, and the design that a set of samples allows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from denota.analysis.linear_models import Design
from denota.analysis.pseudobulk import FEWEST_SAMPLES, are_paired
from denota.cells.cells import Cells
from denota.cells.groups import as_groups, as_text
from denota.cells.names import heading_key
from denota.errors import DenotaError, listing

CONTROL = re.compile(
    r"ctrl|ctl|con|control|untreated|unstim(ulated)?|vehicle|veh|dmso|pbs|mock|sham|placebo|wt|wildtype|healthy|normal"
    r"|baseline|pre|before|naive|false|no"
)
_NAMES_GROUPS = re.compile(r"batch|donor|patient|subject|individual|mouse|animal|lane|pool|plate|run|site|id$")


@dataclass(frozen=True, eq=False)
class Model:
    """The design for some units, and why it gives no p-values if it gives none."""

    design: Design
    paired: bool
    flaw: str = ""


@dataclass(frozen=True, eq=False)
class Study:
    """A unit is a sample in one condition. A paired sample has two."""

    groups: tuple[str, str]
    units: pd.DataFrame
    """`sample` and `condition`."""
    covariates: pd.DataFrame
    """For each unit, as groups or as numbers."""
    unit_of_cell: np.ndarray
    """-1 for a cell that takes no part."""

    @classmethod
    def read(cls, cells: Cells, conditions: pd.Categorical, samples: pd.Categorical, covariates: Sequence[str]) -> Self:
        """`conditions` has the two groups as its categories."""
        taking_part = (conditions.codes >= 0) & (samples.codes >= 0)
        pairs = 2 * samples.codes.astype(int) + conditions.codes
        codes, unit_of_cell = np.unique(pairs[taking_part]), np.full(cells.n_cells, -1)
        unit_of_cell[taking_part] = np.searchsorted(codes, pairs[taking_part])
        units = pd.DataFrame(
            {
                "sample": pd.Categorical.from_codes(codes // 2, samples.categories).remove_unused_categories(),
                "condition": pd.Categorical.from_codes(codes % 2, conditions.categories),
            }
        )
        if len(absent := conditions.categories.difference(units["condition"])):
            raise DenotaError(f"No cell of {listing(absent)} is left to compare: none has a label and a sample.")
        values = {name: _for_each_unit(cells.obs[name], unit_of_cell, units) for name in covariates}
        return cls(tuple(conditions.categories), units, pd.DataFrame(values, units.index), unit_of_cell)

    @property
    def inside(self) -> np.ndarray:
        """Whether each unit is of the first group."""
        return self.units["condition"].cat.codes.to_numpy() == 0

    def model(self, rows: np.ndarray) -> Model:
        """The model of the units at `rows`, among which both conditions occur."""
        inside, samples = self.inside[rows], self.units["sample"].cat.codes.to_numpy()[rows]
        paired = are_paired(samples)
        plain, covariates = Design(inside, samples * paired), self.covariates.iloc[rows]
        sizes = dict(zip(self.groups, [inside.sum(), (~inside).sum()], strict=True))
        if lone := [group for group, size in sizes.items() if size < FEWEST_SAMPLES]:
            return Model(plain, paired, f"there are no replicates (one sample of {' and of '.join(map(repr, lone))})")
        design = _adjusted(plain, covariates)
        if design.is_confounded:
            culprits = [name for name in covariates if _adjusted(plain, covariates[[name]]).is_confounded]
            flaw = f"the condition is confounded with {listing(culprits or covariates)}"
            return Model(plain, paired, f"{flaw}, whose effect is part of each fold change")
        if design.freedom < 1:
            return Model(design, paired, "there are too few samples for so many covariates")
        return Model(design, paired)


def _adjusted(design: Design, covariates: pd.DataFrame) -> Design:
    groups = {name: column.cat.codes.to_numpy() for name, column in covariates.select_dtypes("category").items()}
    if groups and not design.blocks.any():  # blocks cost nothing to fit, however many there are
        finest = max(groups, key=lambda name: len(set(groups[name])))
        design = Design(design.inside, groups.pop(finest))
    indicators = [codes == code for codes in groups.values() for code in np.unique(codes)[1:]]
    numbers = [column.to_numpy() - column.mean() for _, column in covariates.select_dtypes("number").items()]
    for column in [*indicators, *numbers]:
        design = design.adjusted_for(column)
    return design


def _for_each_unit(column: pd.Series, unit_of_cell: np.ndarray, units: pd.DataFrame) -> pd.Categorical | np.ndarray:
    is_number = column.dtype.kind in "iuf"
    values = pd.Series(column.to_numpy(float, na_value=np.nan) if is_number else as_groups(column))
    by_unit = values[unit_of_cell >= 0].groupby(unit_of_cell[unit_of_cell >= 0])
    first = by_unit.first()
    faults = {
        "varies within {}. A covariate has one value for a sample in a condition": by_unit.nunique() > 1,
        "is missing for {}. Fill it in, or leave it out": ~np.isfinite(first) if is_number else first.isna(),
    }
    for fault, flawed in faults.items():
        if flawed.any():
            samples = listing(units["sample"][flawed.to_numpy()].unique())
            raise DenotaError(f"`covariates=`: {column.name!r} {fault.format(samples)}.")
    if not is_number:
        return as_groups(first)
    # Batches and donors are often numbered, and a slope over their numbers would adjust for nothing.
    distinct = np.unique(first)
    counts_up = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all() and len(distinct) <= len(first) / 2
    is_named = (distinct % 1 == 0).all() and _NAMES_GROUPS.search(heading_key(column.name))
    return as_groups(first) if counts_up or is_named else first.to_numpy()


def two_groups(values: pd.Categorical, groups: Sequence[object] | None, condition: str) -> pd.Categorical:
    """`values` with the two groups to compare as its categories, the baseline second."""
    names = list(values.categories)
    if groups is None:
        if len(names) != 2:
            advice = " Choose two with `groups=`." if len(names) > 2 else ""
            raise DenotaError(f"A contrast is of two conditions, and {condition!r} has: {listing(names, 30)}.{advice}")
        first_is_control, second_is_control = (CONTROL.fullmatch(heading_key(name)) for name in names)
        return values.set_categories(names if second_is_control and not first_is_control else names[::-1])
    chosen = [spelled(as_text(group), names) for group in ([groups] if isinstance(groups, str) else groups)]
    if len(chosen) != 2 or len(set(chosen) & set(names)) != 2:
        raise DenotaError(
            f"`groups=` takes two different values of {condition!r}, not {listing(chosen)}. "
            f"It has: {listing(names, 30)}."
        )
    return values.set_categories(chosen)


def spelled(name: str, names: Sequence[str] | pd.Index) -> str:
    """`name` as `names` spell it, where exactly one differs from it in case alone."""
    alike = [other for other in names if str(other).casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else name
