"""The verdict and the methods paragraph of an annotation."""

from denota.analysis.integrated_map import COMPONENTS, VARIABLE_GENES
from denota.annotation.annotator import Annotator
from denota.annotation.prediction import SURE
from denota.annotation.results import Annotation
from denota.report.annotation.figures import STATUS_MEANINGS, model_types
from denota.report.page import counted

FIRST_LOOK = (
    "These labels are a first look, from the built-in model, which rests on model-labelled markers of common types. "
    "For finer and surer ones, give a labelled `reference=`, your own `markers=` or `profiles=`, or a published model "
    "(denota models)."
)
METHOD_NAMES = {
    "denota": "denota's default method, which builds on LIDER (Tang et al. 2023)",
    "lider": "LIDER (Tang et al. 2023)",
    "celltypist": "a CellTypist model (Domínguez Conde et al. 2022)",
}


def verdict(annotation: Annotation) -> list[str]:
    cells, statuses = annotation.cells, annotation.cells["status"].value_counts()
    trusted = int(statuses.get("ok", 0))
    sentences = [annotation.verdict] if annotation.verdict else []
    doubts = [
        f"{statuses[status]:,} {status}" for status in STATUS_MEANINGS if status != "ok" and statuses.get(status, 0)
    ]
    others = f" Of the others, {', '.join(doubts)}." if doubts else ""
    sentences.append(f"{trusted:,} of {counted(len(cells), 'cell')} ({trusted / len(cells):.1%}) are ok.{others}")
    found = cells.loc[cells["status"].isin(["ok", "ambiguous", "atypical"]), "best_guess"].nunique()
    sentences.append(f"Found {found} of the reference's {counted(len(model_types(annotation)), 'type')}.")
    if annotation.provenance.get("first_look") and "first look" not in annotation.verdict:
        sentences.insert(1, FIRST_LOOK)
    return sentences


def methods(annotation: Annotation, method: str, model: Annotator | None) -> str:
    facts, found = annotation.provenance, int((annotation.genes["how"] != "missing").sum())
    size = counted(len(model_types(annotation)), "type")
    if facts.get("cells_per_type") and not facts.get("description"):
        size += f", {counted(sum(facts['cells_per_type'].values()), 'cell')}"
    named = METHOD_NAMES.get(method, f"the method {method}")
    sentences = [
        f"Cell types were assigned to {counted(len(annotation.cells), 'cell')} by label transfer from the reference "
        f"{facts.get('reference') or 'of the model'} ({size}), with {named}.",
        facts.get("description", ""),
        f"The data had {found:,} of the model's {counted(len(annotation.genes), 'gene')}.",
        "" if model is None else model.contract.preprocessing,
        "Each cell was scored on its own." if annotation.params.get("per_cell") else "",
        f"A cell was called ambiguous if the probability of its likeliest type was under {SURE}"
        + (", and was then given the nearest ancestor that reached it." if annotation.levels else "."),
        f"The map is a UMAP (McInnes et al. 2018) of the model's embedding and {COMPONENTS} principal components of "
        f"up to {VARIABLE_GENES:,} highly variable genes"
        + (
            ", with samples aligned by mutual nearest neighbours (Haghverdi et al. 2018)."
            if "sample" in annotation.cells
            else "."
        ),
    ]
    return " ".join(filter(None, sentences))
