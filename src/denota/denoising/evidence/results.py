"""`Evidence`: whether denoising helped, as numbers and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.errors import DenotaError, listing

KEY = "denoised"
"""The name of the layer, and of the entries that go with it."""
GENE_COLUMNS = ("held_out", "gain_over_neighbours", "gain_over_no_structure", "gain_over_pooled")
# A gain counts when it is this many standard errors, and large enough for a user to notice.
LEAST_ERRORS, LEAST_BITS = 3.0, 0.001
# Fitting noise costs a model less than this. One that loses more was made for other cells.
LEAST_HARM = 0.03
# A gene is supported at this likelihood ratio. Chance reaches it in at most one gene of so many, however rare they are.
LEAST_RATIO = 20
# Unless it is as clearly behind the model with no structure, and by this many bits a molecule.
LEAST_GENE_HARM = 0.25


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
    """By gene: `held_out` (molecules), and in bits for each of them `gain_over_neighbours`, `gain_over_no_structure`
    and `gain_over_pooled` (NaN without molecules)."""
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
    def supported(self) -> pd.Series:
        """By gene: whether its held-out molecules clearly follow its denoised values from cell to cell.

        Where they do not, the gene is too rare to check or varies no more than by chance, and a pattern in its denoised
        values may come from the model alone.
        """
        molecules, _, over_own, over_pooled = (column for _, column in self.genes.reindex(columns=GENE_COLUMNS).items())
        clear = np.log2(LEAST_RATIO)
        harmed = (molecules * over_own <= -clear) & (over_own <= -LEAST_GENE_HARM)
        return ((molecules * np.fmax(over_pooled, over_own) >= clear) & ~harmed).rename("supported")

    @property
    def verdict(self) -> str:
        """The evidence in words."""
        return f"{self._finding()} {self.scores}"

    @property
    def scores(self) -> str:
        """The figures in words, with no judgement."""
        caveat = " The values are not UMI counts, so these scores are approximate." if self.approximate else ""
        return (
            "In molecular cross-validation, which tests how well held-out counts are predicted, the denoiser scores "
            f"{self.bits:.3f} bits per molecule (higher is better). Averaging over neighbouring cells scores "
            f"{self.bits_neighbours:.3f}, and the no-structure baseline, which learns no cell types or states, "
            f"{self.bits_no_structure:.3f}.{caveat}"
        )

    def _finding(self) -> str:
        behind = _is_clear(-self.gain_over_neighbours, self.error_neighbours)
        if self.helps:
            rival = ", though less than averaging each cell with its neighbours would" if behind else ""
            return f"Denoising helps on this data: it improves the estimates of expression{rival}."
        if behind and self.bits_neighbours > self.bits_no_structure + LEAST_BITS:
            return (
                "Denoising does not help on this data with this model: averaging each cell with its neighbours does "
                "better. Use the observed counts or another method."
            )
        if _is_clear(-self.gain_over_no_structure - LEAST_HARM, self.error_no_structure):
            return (
                "Denoising does not help on this data with this model, which does not fit these cells. Train the "
                "default method on them, or use the observed counts."
            )
        return (
            "Denoising does not help on this data: no structure was found that the cells share. Use the observed "
            "counts, and trust no cluster that they do not show."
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


def on_unsupported(genes: pd.Index) -> list[str]:
    """A warning about those of the genes that a user chose which are not `Evidence.supported`."""
    line = (
        f"Held-out molecules do not support the denoised values of {listing(genes, 10)}. Such a gene is too rare to "
        "check or varies no more than by chance, so confirm any pattern in its observed counts."
    )
    return [line] if len(genes) else []


def record_of(uns: Any, key: str) -> Mapping[str, Any]:
    """What denoising left in `uns`. Another program may have used the key for something else."""
    return uns[key] if isinstance(uns.get(key), Mapping) else {}


def over_genes(table: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """A table of `GENE_COLUMNS`, indexed by positions in `genes`, with a row for each of them."""
    return table.reindex(range(len(genes))).fillna({"held_out": 0}).set_axis(genes)


def _is_clear(gain: float, error: float) -> bool:
    return gain > max(LEAST_ERRORS * error, LEAST_BITS)
