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
    `original_equal` and `denoised_equal`. No two of these share a number. `sampled` is False for a cell that took its
    nearest sampled cells'. Empty droplets have no row."""
    markers: pd.DataFrame
    """`grouping`, `group`, `gene`, `effect_before`, `effect_after`, `p_adj`, `status`, `pct_in`, `pct_out`,
    `exclusive` and, where denota denoised, `denoised_supported`."""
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
    genes: pd.DataFrame
    """The genes that were asked for, in each sampled cell: `gene`, `barcode`, its `original` and `denoised` value for
    each 10,000 counts and, where denota denoised, `denoised_supported`."""
    cells: pd.DataFrame
    """The sampled cells, by `barcode`: their columns of `obs`, and their clusters."""
    scores: dict[str, np.ndarray]
    """For each matrix, the points that the sampled cells were clustered as: principal components, or the embedding."""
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
        """The one judgement, in a sentence, and then the figures behind it."""
        count, agreement = self.clusters.nunique(), self.agreement.set_index(["against", "clustering"])["ari"]
        sentences = [
            self._on_markers(),
            f"There are {count['original']} clusters before denoising and {count['denoised']} after. Merged to "
            f"{count['original_equal']} each, the two clusterings agree with an adjusted Rand index (ARI) of "
            f"{agreement['original_equal', 'denoised_equal']:.2f}.",
        ]
        change = None
        if self.labels is not None:
            before, after = agreement[self.labels][["original_equal", "denoised_equal"]]
            change = after - before
            sentences.append(
                f"Their ARI against {self.labels!r} is {before:.2f} before denoising and {after:.2f} after."
            )
        return [self._judgement(change), *sentences, *([] if self.evidence is None else [self.evidence.scores])]

    def _judgement(self, change: float | None) -> str:
        """`change` is that of the clusters' agreement with known types."""
        estimates = "the estimates of expression"
        helps = None if self.evidence is None else self.evidence.helps
        if self.differences == 0 and self.groupby is None:
            return "Denoising reveals nothing in these cells: no structure was found, so trust none of the clusters."
        if change is not None and change < -ARI_NOISE:
            use = "use the denoised values only to look at genes" if helps else "keep to the observed counts"
            return f"Denoising makes the clusters worse on this data, so {use}."
        if change is not None and change > ARI_NOISE:
            also = {True: f" and {estimates}", False: f", but not {estimates}", None: ""}[helps]
            return f"On this data, denoising improves the clusters{also}."
        if helps is False:
            return "Denoising does not help on this data, so keep to the observed counts."
        if helps:
            clusters = "" if change is None else ", and leaves the clusters about as good"
            return f"On this data, denoising improves {estimates}{clusters}."
        if change is None:
            return "Without known types or held-out molecules, it cannot be said whether this denoising helps."
        return "On this data, denoising leaves the clusters about as good as they were."

    def _on_markers(self) -> str:
        groups = "the original clusters" if self.groupby is None else f"the groups of {self.groupby!r}"
        if self.differences == 0:
            return f"The observed counts support no marker of {groups if self.groupby else 'any cluster'}."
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
