"""The verdict and the methods paragraph of an annotation."""

from denota.analysis.integrated_map import COMPONENTS, VARIABLE_GENES
from denota.annotation.annotator import Annotator
from denota.annotation.prediction import SURE
from denota.annotation.results import Annotation
from denota.qc.doublets import CALL
from denota.report.annotation.figures import STATUS_MEANINGS, model_types
from denota.report.page import counted

NO_VERDICT = "This method cannot tell whether the reference fits the query, and gives every cell one of its types."
METHOD_NAMES = {
    "denota": "denota's default method, which builds on LIDER (Tang et al. 2023)",
    "lider": "LIDER (Tang et al. 2023)",
    "celltypist": "a CellTypist model (Domínguez Conde et al. 2022)",
}


def verdict(annotation: Annotation, droplets: int = 0) -> list[str]:
    """Whether the reference fits, any advice, and the cells of each status. `droplets` have been left out."""
    cells, statuses = annotation.cells, annotation.cells["status"].value_counts()
    finding, stop, advice = (annotation.verdict or NO_VERDICT).partition(". ")
    trusted = int(statuses.get("ok", 0))
    doubts = {name: f"{statuses[name]:,} {name}" for name in STATUS_MEANINGS if name != "ok" and statuses.get(name, 0)}
    if "novel" in doubts and annotation.novel_groups is not None:
        doubts["novel"] += f" ({counted(len(annotation.novel_groups), 'group')})"
    others = f" The rest: {', '.join(doubts.values())}." if doubts else ""
    found = cells.loc[cells["status"].isin(["ok", "ambiguous", "atypical"]), "best_guess"].nunique()
    left_out = f"This page leaves out {counted(droplets, 'barcode')} with too few counts." if droplets else ""
    return [
        finding + stop.strip(),
        *filter(None, [advice, left_out]),
        f"{trusted:,} of {counted(len(cells), 'cell')} ({trusted / len(cells):.1%}) are ok.{others}",
        f"Found {found} of the reference's {counted(len(model_types(annotation)), 'type')}.",
    ]


def methods(annotation: Annotation, method: str, model: Annotator | None) -> str:
    found = int((annotation.genes["how"] != "missing").sum())
    sentences = [
        f"Cell types were assigned to {counted(len(annotation.cells), 'cell')} {_source(annotation, method)}",
        f"The data had {found:,} of the model's {counted(len(annotation.genes), 'gene')}.",
        "" if model is None else model.contract.preprocessing,
        "Each cell was scored on its own." if annotation.params.get("per_cell") else "",
        *_thresholds(annotation),
        _on_map(annotation),
    ]
    return " ".join(filter(None, sentences))


def _source(annotation: Annotation, method: str) -> str:
    facts, size = annotation.provenance, counted(len(model_types(annotation)), "type")
    reference = facts.get("reference") or facts.get("file") or "the model"
    if facts.get("first_look"):
        return f"with denota's built-in model, which has model-labelled marker genes of {size} of human and mouse."
    if method == "markers":
        return f"by scoring the marker genes of {size} ({reference})."
    if facts.get("simulated"):
        size += ", with cells simulated from their mean expression profiles"
    elif facts.get("cells_per_type"):
        size += f", {counted(sum(facts['cells_per_type'].values()), 'cell')}"
    named = METHOD_NAMES.get(method, f"denota's method {method!r}")
    return f"by label transfer from {reference} ({size}), with {named}."


def _thresholds(annotation: Annotation) -> list[str]:
    cells = annotation.cells
    sentences = [f"A cell was called ambiguous if the probability of its likeliest type was under {SURE}."]
    if annotation.levels:
        sentences.append(
            "It was then labelled with the nearest broader type that reached that probability, and an atypical cell "
            f"with its type at the level {annotation.levels[-1]!r}."
        )
    if "doublet_score" in cells and cells["doublet_score"].notna().any():
        sentences.append(
            f"Doublets were scored against artificial doublets (after Wolock et al. 2019), and called above {CALL}."
        )
    return sentences


def _on_map(annotation: Annotation) -> str:
    view = "type probabilities" if annotation.embedding is None else "embedding"
    aligned = ", with samples aligned by mutual nearest neighbours (Haghverdi et al. 2018)"
    return (
        f"The map is a UMAP (McInnes et al. 2018) of the model's {view} and {COMPONENTS} principal components of up "
        f"to {VARIABLE_GENES:,} highly variable genes{aligned if 'sample' in annotation.cells else ''}."
    )
