"""The figures and the page of `train`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from denota.annotation.results import Audit
from denota.errors import listing
from denota.report.charts import Bars, Heatmap
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import colours_of, in_order, largest, only_largest


def recall(types: pd.DataFrame) -> Plot:
    """The size of each type, and its recall and precision where `types` has them."""
    values = types.loc[largest(types["cells"]), types.columns.intersection(["cells", "recall", "precision"])]
    chart = Bars(values.rename(columns=str.capitalize), colours_of(types.index), shares=["Recall", "Precision"])
    caption = "The cells of each type" + (", and its scores on held-out cells." if "recall" in types else ".")
    return Plot("types", "Types", caption + only_largest(len(types)), types.rename_axis("type").reset_index(), chart)


def confusion(counts: pd.DataFrame, judge: str = "the model") -> Plot:
    """True types as rows, predicted types as columns."""
    counts = counts.rename_axis(index="true", columns="predicted")
    rows = largest(counts.sum(axis=1))
    # Every type shown as a row is a column too, so that right answers form the diagonal.
    others = counts.loc[rows].drop(columns=rows, errors="ignore").sum()
    columns = [*rows, *in_order(others[others > 0].nlargest(10).index)]
    square = counts.reindex(index=rows, columns=columns, fill_value=0).astype(int)
    chart = Heatmap(square.rename_axis(index="True type", columns="Predicted type"), "Share of the true type")
    table = counts.melt(value_name="cells", ignore_index=False).reset_index()
    caption = f"Held-out cells, by their true type and the type that {judge} predicted.{only_largest(len(counts))}"
    return Plot("confusion", "Confusion matrix", caption, table[table["cells"] > 0], chart)


def verdict(audit: Audit) -> list[str]:
    counts = audit.confusion
    judged = int(counts.to_numpy().sum())
    right = np.trace(counts.reindex(columns=counts.index, fill_value=0))
    sentences = [
        f"The model's accuracy is {right / judged:.1%} on {counted(judged, 'held-out cell')} of the reference."
        if judged
        else "The reference is too small to hold cells out, so the model's accuracy is not known."
    ]
    if len(weak := audit.types.index[audit.types["recall"] < 0.8]):
        sentences.append(f"Recall is under 80% for {listing(weak)}.")
    if len(audit.suspects):
        sentences.append(f"{counted(len(audit.suspects), 'cell')} of the reference may be mislabelled.")
    return sentences


def page(
    audit: Audit | None,
    drivers: pd.DataFrame | None,
    cells_per_type: Mapping[str, int],
    method: str,
    type_map: pd.DataFrame | None = None,
) -> Page:
    sizes = pd.DataFrame({"cells": pd.Series(cells_per_type)})
    trained = f"{counted(sum(cells_per_type.values()), 'cell')} of {counted(len(sizes), 'type')}"
    methods = f"A model was trained by the method '{method}' on {trained}."
    parts: list[Plot | Table]
    if audit is None:
        sentences = [f"Trained on {trained}.", "No cells were held out. `denota evaluate` measures accuracy."]
        parts = [recall(sizes)]
    else:
        sentences = verdict(audit)
        methods += " Accuracy was measured on held-out cells, each classified by a network that had not trained on it."
        types = sizes.join(audit.types.drop(columns="cells"))
        parts = [
            recall(types),
            confusion(audit.confusion),
            Table("Types that cannot be told apart", "The share of a type that is called another.", audit.confusable),
            Table("Labels that look wrong", "The model is confident of another type for these cells.", audit.suspects),
        ]
        if "confounded_with" in audit.types:
            confounded = audit.types["confounded_with"].replace("", None).dropna().reset_index()
            caption = "These types come from different references, so their recall may only tell the studies apart."
            parts.append(Table("Types that are confounded with a study", caption, confounded))
    if type_map is not None:
        caption = "What became of each reference's labels. Edit the type map's file, and pass it back as `type_map=`."
        parts.append(Table("Type map", caption, type_map))
    if drivers is not None:
        strongest = drivers.sort_values("weight", ascending=False).groupby("type", observed=True)["gene"]
        genes = strongest.agg(lambda genes: ", ".join(genes[:10])).rename("genes").reset_index()
        parts.append(Table("Genes that drive each type", "From the model itself, strongest first.", genes))
    return Page("Reference", sentences, parts, methods, [] if audit is None else audit.warnings)
