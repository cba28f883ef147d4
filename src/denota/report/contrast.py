"""The figures and the page of `contrast`."""

import numpy as np
import pandas as pd

from denota.analysis.contrast.results import SIGNIFICANT, Contrast
from denota.annotation.prediction import UNKNOWN
from denota.errors import DenotaError, listing
from denota.report.charts import Folds, Stacks, Strips, Volcanoes
from denota.report.page import Page, Table
from denota.report.plot import Plot
from denota.report.style import MOST_GROUPS, colours_of, largest, only_largest, shown

SHARED_GENES, OWN_GENES = 20, 40
"""The heat map's room for genes that respond in all types, and for those that respond in one."""


def _labels(contrast: Contrast) -> list[str]:
    return largest(contrast.abundance.set_index("label")["cells"])


def _over(contrast: Contrast) -> str:
    return " over ".join(map(shown, contrast.groups))


def abundance(contrast: Contrast) -> Plot:
    """Each type's share in each sample, by condition."""
    tests = contrast.abundance.set_index("label").loc[_labels(contrast)]
    notes = [
        f"×{2**row.log2_fold:.2f}"  # noqa: RUF001
        + ("" if np.isnan(row.p_adj) else f", p_adj {row.p_adj:.2g}")
        + (" (doubtful)" if getattr(row, "doubtful", False) else "")
        for row in tests.itertuples()
    ]
    caption = f"A point for each sample, and a line at the mean. Fold changes are {_over(contrast)}. Shares add up to "
    caption += f"one, so when a common type rises, the others fall.{only_largest(len(contrast.abundance))}"
    chart = Strips(contrast.shares, list(tests.index), contrast.groups, notes)
    return Plot("abundance", "Shares by condition", caption, contrast.shares, chart)


def composition(contrast: Contrast) -> Plot:
    """The types of each sample."""
    counts = contrast.shares.pivot_table("cells", ["condition", "sample"], "label", "sum", observed=True)
    caption = "The cells of each sample, by type."
    if len(counts) > MOST_GROUPS:
        caption += f" Only {MOST_GROUPS // 2} samples of each condition are drawn; the table has all {len(counts):,}."
        counts = counts.groupby("condition", observed=True).head(MOST_GROUPS // 2)
    counts.index = [f"{condition}: {sample}" for condition, sample in counts.index]
    colours = colours_of(set(contrast.abundance["label"]) - {UNKNOWN})
    chart = Stacks(counts[_labels(contrast)], counts.sum(axis=1).tolist(), colours)
    return Plot("composition", "Shares by sample", caption, contrast.shares, chart)


def volcanoes(contrast: Contrast, label: str | None = None) -> Plot:
    """Each type's genes, or those of `label`. A type without p-values has mean expression on its y axis."""
    genes = contrast.genes
    if genes.empty or (label is not None and label not in genes["label"].unique()):
        raise DenotaError(f"There are no genes to draw. The types that have some: {listing(genes['label'].unique())}.")
    genes = genes[genes["label"].isin([label] if label else largest(genes["label"].value_counts()))]
    if has_p_values := genes["p"].notna().any():
        genes = genes[genes["p"].notna()]
    heights = -np.log10(genes["p_adj"].clip(lower=1e-300)) if has_p_values else genes["log2_cpm"]
    points = genes.assign(fold=genes["log2_fold"], height=heights, found=genes["p_adj"] < SIGNIFICANT)
    chart = Volcanoes(points, "Log2 fold change", "-log10 adjusted p" if has_p_values else "Log2 counts per million")
    caption = f"Fold changes are {_over(contrast)}. "
    caption += f"Coloured genes have p_adj under {SIGNIFICANT}." if has_p_values else "There are no p-values."
    caption += only_largest(contrast.genes["label"].nunique())
    return Plot("volcanoes", "Differential expression", caption, genes.sort_values("p", kind="stable"), chart)


def responses(contrast: Contrast) -> Plot:
    """The folds of the leading genes that respond in all types, and of those that respond in one."""
    by_pattern = {name: contrast.responses[contrast.responses["pattern"] == name] for name in ("all", "one")}
    tested = contrast.genes[contrast.genes["p"].notna()]
    labels = largest(tested["label"].value_counts())
    own = by_pattern["one"][by_pattern["one"]["labels"].isin(labels)]
    own = own.groupby("labels").head(max(1, OWN_GENES // max(1, own["labels"].nunique())))
    own = own.iloc[np.argsort(pd.Index(labels).get_indexer(own["labels"]), kind="stable")]
    sets = {"In all types": list(by_pattern["all"]["gene"][:SHARED_GENES]), "In one type": list(own["gene"])}
    if not any(sets.values()):
        raise DenotaError("No gene responds in all types or in one alone, so there is nothing to draw.")
    table = tested[tested["gene"].isin([gene for genes in sets.values() for gene in genes])]
    folds, p_adj = (table.pivot_table(name, "label", "gene").reindex(labels) for name in ("log2_fold", "p_adj"))
    chart = Folds(folds, p_adj < SIGNIFICANT, {title: genes for title, genes in sets.items() if genes})
    caption = f"The top genes, {_over(contrast)}. A dot marks p_adj under {SIGNIFICANT}. In a grey square the gene "
    caption += "has too few counts to be tested."
    return Plot("responses", "Shared and specific responses", caption, table, chart)


def page(contrast: Contrast) -> Page:
    first, second = contrast.groups
    named = {
        f"{kind}_{side}": f"{kind} of {group}"
        for kind in ("share", "samples")
        for side, group in zip("ab", contrast.groups, strict=True)
    }
    shares = [named["share_a"], named["share_b"], "share_ok"]
    by_pattern = {
        name: rows.drop(columns="pattern") for name, rows in contrast.responses.groupby("pattern", observed=False)
    }
    types = contrast.types.rename(columns=named | {"genes": "genes_compared"})
    # No gene is up or down in a type that could not be tested, which is not to say that none changes.
    is_tested = types["label"].isin(contrast.genes.loc[contrast.genes["p"].notna(), "label"].unique())
    types = types.assign(**{side: types[side].astype("Int64").where(is_tested) for side in ("up", "down")})
    parts: list[Plot | Table] = [
        Table(
            "Types",
            f"The numbers of genes that are up and down in {first}, against {second}, at p_adj under {SIGNIFICANT}.",
            types,
        ),
        abundance(contrast),
        Table(
            "Differential abundance", "Shares are means over samples.", contrast.abundance.rename(columns=named), shares
        ),
        composition(contrast),
    ]
    if len(contrast.genes):
        parts.append(volcanoes(contrast))
    if len(by_pattern["all"]) or len(by_pattern["one"]):
        parts.append(responses(contrast))
    parts += [
        Table(
            "Genes that respond in all types",
            "They change one way in every type that expresses them, and significantly in most of the tested types.",
            by_pattern["all"],
        ),
        Table(
            "Genes that respond in one type",
            "In each other type the gene is hardly expressed, or changes less than twofold and under half as much.",
            by_pattern["one"].drop(columns="responding"),
        ),
        Table(
            "Other genes that respond",
            "In several types, or in one with a similar trend in others.",
            by_pattern["some"],
        ),
        Table("Genes by type", "Lowest p first. All are in genes.csv.", _leading(contrast.genes), menu="label"),
    ]
    return Page(f"{first} against {second}", contrast.verdict, parts, contrast.methods, contrast.warnings)


def _leading(genes: pd.DataFrame) -> pd.DataFrame:
    return genes.sort_values("p", kind="stable")[["label", "gene", "log2_fold", "p", "p_adj"]]
