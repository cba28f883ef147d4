"""Telling counts from normalised and logged values, and the way back to counts.

Normalising multiplies all counts of a cell by one number, so its values stay whole multiples of a unit: the value
that a single count became. Finding that ladder of multiples shows the scale and the base of any logarithm at once,
and gives the counts back. Values that were never whole (TPM, RPKM) are judged by their sums and their range.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_matrix

from denota.errors import DenotaError
from denota.options import ReadOptions

CLOSENESS = ("normalised", "fractional", "whole")
"""What can come out of a matrix, from the least like counts to the most."""
USUAL_BASES = (math.e, 2.0, 10.0)
RUNGS = 10
"""Only this many multiples of a cell's smallest value are checked. Higher up, the file's rounding blurs them."""
LARGEST_LOG = 21
"""log2 of counts per million stays below 20."""


class UnusableValuesError(DenotaError):
    """A matrix cannot be taken back to counts. The message continues a sentence that names the matrix."""


@dataclass(frozen=True)
class Restoration:
    """From stored values towards counts. Each cell is treated on its own, so blocks do not matter."""

    base: float | None = None
    """The base of the logarithm to undo."""
    depth: float | None = None
    """Set where whole counts are recovered: the total given to an odd cell whose own unit cannot be found."""
    root: bool = False
    """Whether there is a square root to undo."""

    @property
    def ceiling(self) -> float:
        """The largest stored value that can be meant."""
        if self.base is None:
            return float(np.finfo(np.float32).max) ** (0.5 if self.root else 1)
        return math.log(1e15, self.base)

    def apply(self, block: csr_matrix) -> None:
        """Restore a float32 block in place."""
        if self.base is not None:
            block.data *= np.float32(math.log(self.base))
            np.expm1(block.data, out=block.data)
        if self.root:
            np.square(block.data, out=block.data)
        if self.depth is not None:
            block.eliminate_zeros()
            lengths = _lengths(block)
            units = _units(block.data, lengths)
            if (lost := np.isnan(units)).any():
                units[lost] = _per_cell(np.add, block.data, lengths)[lost] / self.depth
            block.data /= np.repeat(units, lengths)
            np.rint(block.data, out=block.data)
            block.eliminate_zeros()


@dataclass(frozen=True)
class Scale:
    """What a matrix holds. `stored` and `values` become `Cells.scale` and `Cells.values`."""

    stored: Literal["counts", "normalised", "logged"]
    values: Literal["whole", "fractional", "normalised"]
    restoration: Restoration | None = None
    assumed_base: bool = False

    def __str__(self) -> str:
        if self.stored == "counts":
            return f"{self.values} counts"
        outcome = "whole counts recovered" if self.values == "whole" else "sequencing depth unknown"
        if self.restoration is not None and self.restoration.root:
            return f"square roots; root undone, {outcome}"
        if self.restoration is None or self.restoration.base is None:
            return f"normalised values; {outcome}"
        base = "e" if self.restoration.base == math.e else f"{self.restoration.base:.4g}"
        how = " assumed, as the values do not show it" if self.assumed_base else ""
        return f"logged values (base {base}{how}); log undone, {outcome}"


def judge(sample: csr_matrix, options: ReadOptions, hint: float | None = None) -> Scale:
    """The scale of a sample of cells. The user may have given it or its base; the file may `hint` at the base."""
    sample = sample.astype(np.float64)
    sample.eliminate_zeros()
    values, lengths = sample.data, _lengths(sample)
    if not len(values) and options.scale != "counts":
        raise UnusableValuesError("is empty, with not one count")
    if not np.isfinite(values).all():
        raise UnusableValuesError("holds NaN or infinite values")
    if (values < 0).any():
        raise UnusableValuesError(f"holds negative values (down to {values.min():.3g}), as scaled data does")
    base = options.log_base
    given = options.scale or (None if base is None else "logged")
    if given == "counts" or (given is None and _are_counts(values, lengths)):
        return _counts(values)
    if given is None:
        _refuse_mixture(sample, values, lengths)
    bases = _bases(values, lengths, given, base)
    if found := _by_ladder(values, lengths, bases, given) or _by_totals(values, lengths, bases):
        return found
    if given is None and _near_whole(values, lengths):
        return _counts(values)
    if given is None and (found := _as_roots(values, lengths)):
        return found
    if given is None and _is_scaled(sample):
        raise UnusableValuesError("holds genes that were divided by their standard deviations, as scaled data does")
    if given == "normalised" or (given is None and not 1 <= values.max() <= LARGEST_LOG):
        return Scale("normalised", "normalised")
    # Natural logs of counts per million stay below 14.
    chosen = base or hint or (2.0 if values.max() > 14 else math.e)
    if given is None and sample.shape[1] > 100 and _top_share(_unlogged(values, chosen), lengths) > 0.9:
        raise UnusableValuesError(
            f"holds fractions up to {values.max():.3g} that could be logs or not; pass {options.spell('scale')}"
        )
    return Scale("logged", "normalised", Restoration(chosen), assumed_base=not (base or hint))


def is_smoothed(sample: csr_matrix) -> bool:
    """Whether the values are a denoiser's. Any cell misses some genes, and a model's output misses none."""
    cells_with = np.bincount(sample.indices[sample.data > 0])
    cells_with, cells = cells_with[cells_with > 0], len(_lengths(sample))
    return cells >= 8 and len(cells_with) > 100 and cells_with.mean() > 0.99 * cells and not _whole(sample.data).all()


def _is_scaled(sample: csr_matrix) -> bool:
    """Whether genes were divided by their spread. That alone makes a gene's values higher the rarer it is."""
    cells_with = np.bincount(sample.indices)
    genes = (cells_with >= 3) & (cells_with < sample.shape[0] / 2)
    if genes.sum() < 50 or cells_with[genes].std() < 3:
        return False
    levels = np.bincount(sample.indices, sample.data)[genes] / cells_with[genes]
    return bool(levels.std() and np.corrcoef(np.log(cells_with[genes]), np.log(levels))[0, 1] < -0.5)


def _counts(values: np.ndarray) -> Scale:
    if (values == np.rint(values)).all():
        return Scale("counts", "whole")
    return Scale("counts", "fractional")


def _are_counts(values: np.ndarray, lengths: np.ndarray) -> bool:
    """Whole numbers are counts, unless they are counts per million that were rounded."""
    if not _whole(values).all():
        return False
    return not (
        _level(values, lengths) and np.median(_per_cell(np.minimum, values, lengths)) > 1 and values.max() > 1e3
    )


def _refuse_mixture(sample: csr_matrix, values: np.ndarray, lengths: np.ndarray) -> None:
    """Samples that were joined on different scales would have to be read in different ways."""
    whole = _per_cell(np.logical_and, _whole(values), lengths)
    if min((~whole).mean(), (whole & (_per_cell(np.maximum, values, lengths) > 4)).mean()) > 0.05:
        others = judge(sample[np.flatnonzero(np.diff(sample.indptr))[~whole]], ReadOptions())
        if others.stored == "logged" and not others.assumed_base:
            raise UnusableValuesError("mixes cells that hold counts with cells that hold logged values")


def _bases(values: np.ndarray, lengths: np.ndarray, given: str | None, base: float | None) -> list[float | None]:
    """The logarithms that the values could have been through. None stands for no logarithm."""
    if base is not None and given == "logged":
        return [math.e if abs(base - math.e) < 0.02 else base]
    if given == "normalised":
        return [None]
    logs = [log for log in (*USUAL_BASES, *_unusual_base(values, lengths)) if values.max() < math.log(1e12, log)]
    return [*logs] if given == "logged" else [None, *logs]


def _unusual_base(values: np.ndarray, lengths: np.ndarray) -> list[float]:
    """The base implied if each cell's two smallest values are the logs of 1 + s and 1 + 2s, if it is unusual."""
    first = _per_cell(np.minimum, values, lengths)
    second = _per_cell(np.minimum, np.where(values > np.repeat(first, lengths) * 1.001, values, np.inf), lengths)
    fits = second < 1.999 * first
    if not fits.any():
        return []
    log_unit = np.linspace(1e-3, 25, 50_000)
    ratios = np.log1p(2 * np.expm1(log_unit)) / log_unit  # falls from 2 towards 1
    rate = float(np.median(np.interp(-second[fits] / first[fits], -ratios, log_unit) / first[fits]))
    usual = any(abs(rate / math.log(base) - 1) < 0.03 for base in USUAL_BASES)
    return [] if usual or not 0.05 < rate < 5 else [math.exp(rate)]


def _by_ladder(values: np.ndarray, lengths: np.ndarray, bases: list[float | None], given: str | None) -> Scale | None:
    smallest = _per_cell(np.minimum, values, lengths)
    # Numbers printed with few decimals are all multiples of the last place, which says nothing about counts.
    place = next((10.0**-digits for digits in range(5) if _whole(values * 10.0**digits).all()), 0)
    if not bases or np.median(smallest) < 25 * place:
        return None
    misfits = {base: _misfit_of_cells(_unlogged(values, base), lengths) for base in bases}
    typical = {base: np.median(misfit[~np.isnan(misfit)]) for base, misfit in misfits.items() if (misfit >= 0).any()}
    base = min(typical, key=lambda base: typical[base], default=None)
    if not typical.get(base, np.inf) <= 1:
        return None
    linear = _unlogged(values, base)
    units = _units(linear, lengths)
    if base is None and given is None and (_whole(values).mean() > 0.3 or (abs(units - 1) < 0.02).mean() > 0.5):
        return _counts(values)
    stored: Literal["normalised", "logged"] = "normalised" if base is None else "logged"
    # Coarse rounding hides a cell's unit. One unit for all cells, other than 1, is the rounding's and not a count's.
    shared = len(units) >= 8 and np.nanmax(units) < 1.01 * np.nanmin(units) and abs(np.nanmax(units) - 1) > 0.02
    coarse = place and typical[base] > 0.25 and (misfits[base] > 1).mean() > 0.02
    if np.isnan(units).mean() > 0.1 or coarse or shared:
        return Scale(stored, "normalised", Restoration(base))
    return Scale(stored, "whole", Restoration(base, float(np.nanmedian(_per_cell(np.add, linear, lengths) / units))))


def _by_totals(values: np.ndarray, lengths: np.ndarray, bases: list[float | None]) -> Scale | None:
    for base in bases:
        if _level(_unlogged(values, base), lengths):
            return Scale("normalised" if base is None else "logged", "normalised", Restoration(base))
    return None


def _as_roots(values: np.ndarray, lengths: np.ndarray) -> Scale | None:
    """Square roots, which MAGIC and Moana take, have the range of logs. Their squares show what they are."""
    squares = values**2
    if _whole(squares).all():
        return Scale("normalised", "whole", Restoration(depth=_median_total(squares, lengths), root=True))
    found = _by_ladder(squares, lengths, [None], "normalised") or _by_totals(squares, lengths, [None])
    return found and replace(found, restoration=replace(found.restoration or Restoration(), root=True))


def _median_total(values: np.ndarray, lengths: np.ndarray) -> float:
    return float(np.median(_per_cell(np.add, values, lengths)))


def _level(values: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the cells sum to one total, give or take the few genes that were dropped since."""
    if len(lengths) < 8:
        return False
    low, high = np.percentile(_per_cell(np.add, values, lengths), [10, 90])
    return bool(high < 1.02 * low)


def _near_whole(values: np.ndarray, lengths: np.ndarray) -> bool:
    """Estimated and decontaminated counts crowd at and just below whole numbers, where chance would put a quarter."""
    low = values[(values > 1.25) & (values < RUNGS + 0.25)]
    has_ones = np.median(_per_cell(np.minimum, values, lengths)) < 1.05
    return has_ones and len(low) > 0 and ((low + 0.2) % 1 < 0.25).mean() > 0.55


def _top_share(values: np.ndarray, lengths: np.ndarray) -> float:
    return float(np.median(_per_cell(np.maximum, values, lengths) / _per_cell(np.add, values, lengths)))


def _misfit_of_cells(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each cell's worst misfit to the multiples of its smallest value; NaN if it has no second rung to show one."""
    ratios = values / np.repeat(_per_cell(np.minimum, values, lengths), lengths)
    telling = _per_cell(np.logical_or, (ratios > 1.001) & (ratios < RUNGS + 0.5), lengths)
    return np.where(telling, _per_cell(np.maximum, _misfit(ratios, 1), lengths), np.nan)


def _misfit(ratios: np.ndarray, counts: int) -> np.ndarray:
    """How far values lie from their rungs, if the smallest is `counts` counts. Up to 1 is put down to rounding."""
    rungs = ratios * counts
    misfit = np.abs(rungs - np.rint(rungs))
    misfit /= 0.012 * np.minimum(rungs, RUNGS)
    misfit *= ratios < RUNGS + 0.5
    return misfit


def _units(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The value of one count in each cell, or NaN. In a small panel a cell's smallest count may be more than one."""
    smallest = _per_cell(np.minimum, values, lengths)
    ratios = values / np.repeat(smallest, lengths)
    units, waiting = np.full_like(smallest, np.nan), np.arange(len(lengths))
    for counts in range(1, 9):
        fits = _per_cell(np.maximum, _misfit(ratios, counts), lengths) <= 1
        units[waiting[fits]] = smallest[waiting[fits]] / counts
        if fits.all():
            break
        ratios, lengths, waiting = ratios[np.repeat(~fits, lengths)], lengths[~fits], waiting[~fits]
    return units


def _unlogged(values: np.ndarray, base: float | None) -> np.ndarray:
    return values if base is None else np.expm1(values * math.log(base))


def _whole(values: np.ndarray) -> np.ndarray:
    """Whole but for float32's rounding."""
    return np.abs(values - np.rint(values)) <= 2e-6 * values


def _lengths(block: csr_matrix) -> np.ndarray:
    """The number of values in each cell that has any."""
    lengths = np.diff(block.indptr)
    return lengths[lengths > 0]


def _per_cell(combine: np.ufunc, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return combine.reduceat(values, np.cumsum(lengths) - lengths)
