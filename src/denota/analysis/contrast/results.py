"""What `contrast` gives, as tables. The report draws from these alone."""

from dataclasses import dataclass, field

import pandas as pd
from anndata import AnnData

from denota.errors import listing

SIGNIFICANT = 0.05
MEASURED = "measured"


@dataclass(eq=False, repr=False)
class Contrast:
    """Two conditions, compared type by type. A fold is the first of `groups` over the second."""

    genes: pd.DataFrame
    """Each tested gene of each type: `label`, `gene`, `log2_fold`, `p`, `p_adj`, `t`, `log2_cpm`, and `p_cautious`,
    from which `p_adj` is computed."""
    abundance: pd.DataFrame
    """`label`, `log2_fold`, `p`, `p_adj`, the mean `share_a` and `share_b`, and `cells`. Where cells have statuses,
    also `share_ok`, and `doubtful` for a change that rests on cells that are not ok."""
    types: pd.DataFrame
    """`label`, `cells`, its pseudobulks as `samples_a` and `samples_b`, `paired`, the `genes` tested, those `up` and
    `down`, and a `note` on why there are no genes or no p-values."""
    responses: pd.DataFrame
    """Each gene that responds: `gene`, its `pattern` (all, some or one), the number of types `tested` and
    `responding`, their `labels`, their mean `log2_fold` and the least `p_adj`."""
    shares: pd.DataFrame
    """`sample`, `condition`, `label`, `cells` and `share`."""
    pseudobulks: AnnData
    """Summed counts, with `label`, `sample`, `condition`, `cells` and the covariates in `obs`. Where some file lacks
    a gene, the layer `measured` is false for the sums that it is part of."""
    groups: tuple[str, str]
    methods: str
    """How it was done, in a paragraph."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> list[str]:
        """The finding on genes, then that on abundance."""
        return [self._on_genes(), self._on_abundance()]

    def _on_genes(self) -> str:
        between = f"between {self.groups[0]} and {self.groups[1]}"
        tested = self.genes.loc[self.genes["p"].notna(), "label"].nunique()
        if not tested:
            return f"No gene could be tested {between}" + (": there are effects only." if len(self.genes) else ".")
        if self.responses.empty:
            return f"No gene differs {between} at p_adj < {SIGNIFICANT} (types tested: {tested})."
        patterns = self.responses["pattern"].value_counts()
        responding = (self.types["up"] + self.types["down"] > 0).sum()
        return (
            f"Genes differ {between} in {responding} of {tested} tested types: {len(self.responses):,} at p_adj < "
            f"{SIGNIFICANT}, of which {patterns['all']:,} respond in all types and {patterns['one']:,} in one."
        )

    def _on_abundance(self) -> str:
        if self.abundance["p"].isna().all():
            return "The types' shares could not be tested."
        changed = self.abundance[self.abundance["p_adj"] < SIGNIFICANT].sort_values("p")
        doubtful = changed.get("doubtful", pd.Series(False, changed.index))
        folds, where = changed["log2_fold"].where(~doubtful), self.groups[0]
        sides = {
            f"Commoner in {where}": folds > 0,
            f"Rarer in {where}": folds < 0,
            "Changes of share that rest on uncertain labels": doubtful,
        }
        found = [f"{side}: {listing(changed['label'][rows])}." for side, rows in sides.items() if rows.any()]
        return " ".join(found) or f"No type's share differs at p_adj < {SIGNIFICANT}."

    def __repr__(self) -> str:
        return f"Contrast: {' '.join(self.verdict)}"
