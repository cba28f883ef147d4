"""`Evidence`: whether denoising helped, as numbers and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import pandas as pd

from denota.errors import DenotaError

KEY = "denoised"
"""The name of the layer, and of the entries that go with it."""
GENE_COLUMNS = ("held_out", "gain_over_neighbours", "gain_over_no_structure")
# A gain counts when it is this many standard errors, and large enough for a user to notice.
LEAST_ERRORS, LEAST_BITS = 3.0, 0.001
# Fitting noise costs a model less than this. One that loses more was made for other cells.
LEAST_HARM = 0.03


@dataclass(frozen=True, eq=False)
class Evidence:
    """How well a denoiser predicts molecules that neither its training nor its tuning saw.

    Scores are bits for each held-out molecule, counted from the pooled profile of all cells, which scores 0.
    """

    bits: float
    bits_neighbours: float
    """The score of averaging each cell with its nearest neighbours."""
    bits_no_structure: float
    """The score of a model in which cells share nothing but the pooled profile, under the same posterior."""
    error_neighbours: float
    """The standard error of `gain_over_neighbours`."""
    error_no_structure: float
    """The standard error of `gain_over_no_structure`."""
    cells: int
    molecules: int
    """How many were held out, from those cells."""
    approximate: bool
    """True unless the values are UMIs: reads of one molecule may then have fallen on both sides of the split."""
    genes: pd.DataFrame
    """By gene: `held_out` (molecules), `gain_over_neighbours` and `gain_over_no_structure` (NaN without molecules)."""
    curves: pd.DataFrame
    """`step`, and the network's `training` and `validation` loss. Lower is better."""

    @property
    def gain_over_neighbours(self) -> float:
        return self.bits - self.bits_neighbours

    @property
    def gain_over_no_structure(self) -> float:
        return self.bits - self.bits_no_structure

    @property
    def helps(self) -> bool:
        """Whether the denoiser found structure that the cells share."""
        return _is_clear(self.gain_over_no_structure, self.error_no_structure)

    @property
    def verdict(self) -> str:
        """The evidence in words."""
        caveat = " The values are not UMI counts, so this evidence is approximate." if self.approximate else ""
        return self._finding() + caveat

    def _finding(self) -> str:
        gain, lead = self.gain_over_no_structure, self.gain_over_neighbours
        behind = _is_clear(-lead, self.error_neighbours)
        if not self.helps:
            if behind and self.bits_neighbours > self.bits_no_structure + LEAST_BITS:
                return (
                    "Denoising does not help on this data with this model: plain neighbour averaging predicts held-out "
                    f"molecules {-lead:.3f} bits better. Use the observed counts or another method."
                )
            if _is_clear(-gain - LEAST_HARM, self.error_no_structure):
                return (
                    "Denoising does not help on this data with this model, which does not fit these cells: it predicts "
                    f"held-out molecules {-gain:.3f} bits worse than their pooled profile and own counts do. Train the "
                    "default method on them, or use the observed counts."
                )
            return (
                "Denoising does not help on this data: no structure was found that adds to each cell's own counts. The "
                "model predicts held-out molecules no better than one in which cells share only their pooled profile "
                f"({gain:+.3f} bits each). Use the observed counts, and trust no cluster that they do not show."
            )
        if behind:
            rival = f"but plain neighbour averaging does {-lead:.3f} bits better still"
        elif _is_clear(lead, self.error_neighbours):
            rival = f"and {lead:.3f} bits better than neighbour averaging"
        else:
            rival = "and about as well as neighbour averaging"
        return (
            f"Denoising helps on this data. It predicts held-out molecules {gain:.3f} bits each better than the pooled "
            f"profile and a cell's own counts do, {rival}."
        )

    def summary(self) -> dict[str, Any]:
        """The overall figures and the verdict, as plain values."""
        stored = [field.name for field in fields(self) if field.name not in ("genes", "curves")]
        derived = ["gain_over_neighbours", "gain_over_no_structure", "helps", "verdict"]
        return {name: getattr(self, name) for name in stored + derived}

    @classmethod
    def from_summary(cls, summary: dict[str, Any], genes: pd.DataFrame, curves: pd.DataFrame) -> Self:
        """The reverse of `summary`."""
        scalars = {field.name: field.type(summary[field.name]) for field in fields(cls) if field.name in summary}  # type: ignore[operator]
        return cls(**scalars, genes=genes, curves=curves)

    @classmethod
    def from_annotations(cls, uns: Any, var: pd.DataFrame, key: str = KEY) -> Self:
        """The evidence that denoising left in the `uns` and `var` of a data set."""
        if "evidence" not in record_of(uns, key):
            raise DenotaError(f"The data has no uns[{key!r}]['evidence']: it was not denoised by denota.")
        genes = var.reindex(columns=[f"{key}_{name}" for name in GENE_COLUMNS]).set_axis(GENE_COLUMNS, axis=1)
        return cls.from_summary(uns[key]["evidence"], genes, pd.DataFrame(dict(uns[key]["curves"])))


def record_of(uns: Any, key: str) -> Mapping[str, Any]:
    """What denoising left in `uns`. Another program may have used the key for something else."""
    return uns[key] if isinstance(uns.get(key), Mapping) else {}


def over_genes(table: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """A table of `GENE_COLUMNS`, indexed by positions in `genes`, with a row for each of them."""
    return table.reindex(range(len(genes))).fillna({"held_out": 0}).set_axis(genes)


def _is_clear(gain: float, error: float) -> bool:
    return gain > max(LEAST_ERRORS * error, LEAST_BITS)
