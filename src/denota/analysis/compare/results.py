"""What `compare` gives, as tables. The report draws from these alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from denota.denoising.evidence.results import Evidence

MATRICES = ("original", "denoised")
SIGNIFICANT = 0.05
ARI_NOISE = 0.05
"""About how far the seed alone moves the agreement of a clustering."""


@dataclass(eq=False, repr=False)
class Comparison:
    """Clusters and markers before and after denoising. A `matrix` is `original` or `denoised`."""

    clusters: pd.DataFrame
    """For every cell, by `barcode`: `original` and `denoised`, and finer ones joined to an equal number of clusters as
    `original_equal` and `denoised_equal`. `sampled` is False for a cell that took its nearest sampled cells'."""
    markers: pd.DataFrame
    """`grouping`, `group`, `gene`, `effect_before`, `effect_after`, `p_adj`, `status`, `pct_in`, `pct_out` and
    `exclusive`."""
    differences: int | None
    """How many genes have `p_adj` under 0.05 in some group, before the filters. None where nothing was tested."""
    matches: pd.DataFrame
    """Each `original` cluster's best `match` in each denoised `clustering`: shared `cells` and `jaccard`."""
    agreement: pd.DataFrame
    """`clustering`, its number of `clusters`, what it is held `against`, `ari` and `nmi`."""
    components: pd.DataFrame
    """`matrix`, `component`, its share of the `variance`, and its most `positive` and `negative` genes."""
    variable_genes: pd.DataFrame
    """Each `gene` that is variable in either matrix, with `original` and `denoised` saying in which."""
    expression: pd.DataFrame
    """The leading markers in every group: `grouping`, `group`, `gene`, the share of cells in which it is `detected`,
    and its `original` and `denoised` mean for each 10,000 counts."""
    cells: pd.DataFrame
    """The sampled cells, by `barcode`: their columns of `obs`, and their clusters."""
    scores: dict[str, np.ndarray]
    """For each matrix, the sampled cells' principal components."""
    layouts: pd.DataFrame
    """The sampled cells in each layout that was asked for: `matrix`, `layout`, `barcode`, `x`, `y`."""
    groupby: str | None
    labels: str | None
    """The column of known types."""
    color: list[str]
    """The columns of `cells` that the report colours them by."""
    methods: str
    """How it was done, in a paragraph."""
    evidence: Evidence | None = None
    """None where another program made the denoised layer, or cells were added or removed since."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def supported(self) -> pd.DataFrame:
        """The `markers` with `p_adj` under 0.05, or all where nothing was tested. The verdict counts these."""
        return self.markers if self.differences is None else self.markers[self.markers["p_adj"] < SIGNIFICANT]

    @property
    def verdict(self) -> list[str]:
        """The finding in a sentence, then those that support it."""
        agreement = self.agreement.set_index(["against", "clustering"])
        count = self.clusters.nunique()
        sentences = [
            self._on_markers(),
            f"The number of clusters is {count['original']} before denoising and {count['denoised']} after. "
            f"Brought to {count['original_equal']} each, the two agree with an adjusted Rand index (ARI) of "
            f"{agreement['ari']['original_equal', 'denoised_equal']:.2f}.",
        ]
        if self.labels is not None:
            before, after = agreement["ari"][self.labels][["original_equal", "denoised_equal"]]
            change = "about as well" if abs(after - before) <= ARI_NOISE else "better" if after > before else "worse"
            sentences.append(
                f"At that number, clusters match {self.labels!r} {change} after denoising: ARI {before:.2f} before, "
                f"{after:.2f} after."
            )
        return sentences if self.evidence is None else [*sentences, self.evidence.verdict]

    def _on_markers(self) -> str:
        groups = "the original clusters" if self.groupby is None else f"the groups of {self.groupby!r}"
        if self.differences == 0:
            if self.groupby is not None:
                return f"The observed counts support no marker of {groups}."
            return "In these cells no structure was found: the observed counts support no marker of any cluster."
        markers = self.supported[self.supported["grouping"] == (self.groupby or "original")]
        kind = "judged by their effects alone" if self.differences is None else "supported by the observed counts"
        if markers.empty:
            return f"No marker of {groups} both passes the filters and is supported by the observed counts."
        count = markers["status"].value_counts()
        return (
            f"Denoising keeps {count['kept']:,} of {count['kept'] + count['lost']:,} markers of {groups} and brings "
            f"out {count['denoised_only']:,} more, all {kind}."
        )

    def __repr__(self) -> str:
        return f"Comparison: {' '.join(self.verdict)}"
