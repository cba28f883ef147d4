"""Each figure of the reports, as a matplotlib figure: show it with `plt.show()`, or call its `savefig`."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, get_args, get_origin

import pandas as pd
from anndata import AnnData
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.sparse import issparse

from denota.analysis.compare.results import Comparison
from denota.analysis.contrast.results import Contrast
from denota.analysis.evaluate.results import Evaluation
from denota.annotation.results import Annotation, Audit
from denota.annotation.types.hierarchy import Hierarchy
from denota.denoising.evidence.results import KEY, Evidence
from denota.errors import DenotaError, listing
from denota.report import annotation as of_annotation
from denota.report import comparison as of_comparison
from denota.report import contrast as of_contrast
from denota.report import denoising as of_denoising
from denota.report import evaluation as of_evaluation
from denota.report import training as of_training
from denota.report.annotation.figures import type_colours
from denota.report.plot import Plot

__all__ = [
    "abundance",
    "accuracy",
    "agreement",
    "autoencoder_against_pca",
    "before_after",
    "cluster_overlap",
    "components",
    "composition",
    "confusion",
    "effects",
    "embedding",
    "gene",
    "gene_gains",
    "gene_pair",
    "held_out_gain",
    "markers",
    "recall",
    "responses",
    "training_curves",
    "true_and_predicted",
    "types",
    "volcano",
]
P = ParamSpec("P")


def _checked(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Refuses a first argument that is not of the annotated type, as results are easy to mix up."""
    first = next(iter(signature(draw).parameters.values()))
    kinds = tuple(get_origin(kind) or kind for kind in get_args(first.annotation) or [first.annotation])

    @wraps(draw)
    def checked(*arguments: Any, **keywords: Any) -> Figure:
        given = signature(draw).bind(*arguments, **keywords).arguments[first.name]
        if not isinstance(given, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise DenotaError(f"denota.pl.{draw.__name__} draws from {wanted}, not from {type(given).__name__}.")
        return draw(*arguments, **keywords)

    return checked


@_checked
def embedding(
    result: Annotation | AnnData,
    color: str | Sequence[str] = "label",
    *,
    layout: str = "umap",
    seed: int = 0,
    key: str = "denota",
) -> Figure:
    """At most 5,000 annotated cells, in a panel for each `color`: label, confidence, novelty, status or any column.

    `layout` is umap, tsne or pca. `key` is the `key_added` of `denota.annotate`.
    """
    annotation, columns = _annotation(result, key), [color] if isinstance(color, str) else list(color)
    _require(annotation.cells, columns)
    return _figure(of_annotation.embedding(annotation, *of_annotation.mapped_cells(annotation, layout, seed), columns))


@_checked
def types(result: Annotation | AnnData, *, key: str = "denota") -> Figure:
    """The cells of each label, their mean confidence and the recall to expect."""
    return _figure(of_annotation.types(_annotation(result, key)))


@_checked
def composition(result: Annotation | AnnData, groupby: str | None = None, *, key: str = "denota") -> Figure:
    """The labels of each group: of the column `groupby`, or of those that the annotation was given."""
    annotation = _annotation(result, key)
    if isinstance(result, AnnData):  # whose cells may have been filtered since
        groupby = groupby or result.uns[key]["params"]["groupby"]
    if not groupby:
        if annotation.composition is None:
            raise DenotaError("This annotation has no groups. Pass groupby=, the column of samples or conditions.")
        return _figure(of_annotation.composition(annotation.composition, type_colours(annotation)))
    table = result.obs if isinstance(result, AnnData) and groupby in result.obs else annotation.cells
    _require(table, [groupby])
    cells = pd.DataFrame({"group": table[groupby].array, "label": annotation.cells["label"].array})
    counts = cells.groupby(list(cells), observed=True).size().reset_index(name="cells")
    return _figure(of_annotation.composition(counts, type_colours(annotation)))


@_checked
def markers(result: Annotation | Comparison, *, grouping: str | None = None, group: str | None = None) -> Figure:
    """A dot plot: of an annotation's reference and query, or of a comparison's `grouping` or one `group` of it."""
    if isinstance(result, Comparison):
        return _figure(of_comparison.markers(result, grouping, group))
    if not isinstance(result, Annotation) or result.marker_expression is None:
        raise DenotaError("This needs the reference's markers: pass `model.annotate(query)` of a model that has them.")
    return _figure(of_annotation.markers(result))


@_checked
def confusion(result: Audit | Evaluation, method: str | None = None) -> Figure:
    """True against predicted types: of an audit, or of an evaluation's `method`, by default its best."""
    if isinstance(result, Audit):
        return _figure(of_training.confusion(result.confusion))
    return _figure(of_evaluation.confusion(result, method or result.summary.index[0]))


@_checked
def recall(result: Audit | Evaluation) -> Figure:
    """Each type's recall."""
    return _figure(of_training.recall(result.types) if isinstance(result, Audit) else of_evaluation.recall(result))


@_checked
def accuracy(evaluations: Evaluation | Sequence[Evaluation]) -> Figure:
    """Accuracy by method, and by data set if given several."""
    return _figure(of_evaluation.accuracy(_several(evaluations)))


@_checked
def autoencoder_against_pca(evaluations: Evaluation | Sequence[Evaluation]) -> Figure:
    """The accuracy of `lider` beside that of `pca-mlp`, which has the same classifier."""
    return _figure(of_evaluation.autoencoder_against_pca(_several(evaluations)))


@_checked
def true_and_predicted(
    evaluation: Evaluation, method: str | None = None, *, layout: str = "umap", seed: int = 0
) -> Figure:
    """Test cells in the embedding of `method`, by default the best: by true type, predicted type and graph cluster."""
    method = method or of_evaluation.best_embedding(evaluation) or evaluation.summary.index[0]
    return _figure(of_evaluation.true_and_predicted(evaluation, method, layout, seed))


@_checked
def held_out_gain(result: Evidence | Comparison | AnnData, *, key: str = KEY) -> Figure:
    """The denoiser's score on held-out molecules, beside neighbour averaging and a model with no structure."""
    return _figure(of_denoising.gain(_evidence(result, key)))


@_checked
def gene_gains(result: Evidence | Comparison | AnnData, *, key: str = KEY) -> Figure:
    """The same gains, for each gene."""
    return _figure(of_denoising.gene_gains(_evidence(result, key)))


@_checked
def training_curves(result: Evidence | Comparison | AnnData, *, key: str = KEY) -> Figure:
    """The denoiser's training and validation loss."""
    return _figure(of_denoising.training_curves(_evidence(result, key)))


@_checked
def before_after(comparison: Comparison, color: str | None = None, *, layout: str = "umap", seed: int = 0) -> Figure:
    """The original and the denoised cells side by side, by their own clusters or by the column `color`."""
    if color is not None:
        _require(comparison.cells, [color])
    return _figure(
        of_comparison.before_after(comparison, of_comparison.places(comparison, layout, seed), layout, color)
    )


@_checked
def gene(comparison: Comparison, name: str, *, layout: str = "umap", seed: int = 0) -> Figure:
    """One of the `genes=` of the comparison on the map, observed beside denoised."""
    return _figure(of_comparison.gene_map(comparison, of_comparison.places(comparison, layout, seed), layout, name))


@_checked
def gene_pair(comparison: Comparison, x: str, y: str) -> Figure:
    """Two of the `genes=` of the comparison against each other, observed beside denoised."""
    return _figure(of_comparison.gene_pair(comparison, x, y))


@_checked
def cluster_overlap(comparison: Comparison) -> Figure:
    """The cells that original and denoised clusters share."""
    return _figure(of_comparison.cluster_overlap(comparison))


@_checked
def agreement(comparison: Comparison) -> Figure:
    """How well each clustering agrees with the known types."""
    return _figure(of_comparison.agreement(comparison))


@_checked
def components(comparison: Comparison) -> Figure:
    """The variance that each principal component explains, before and after."""
    return _figure(of_comparison.components(comparison))


@_checked
def effects(comparison: Comparison, *, grouping: str | None = None) -> Figure:
    """Each marker's effect after denoising against its effect before."""
    return _figure(of_comparison.effects(comparison, grouping))


@_checked
def abundance(contrast: Contrast) -> Figure:
    """Each type's share in each sample, by condition."""
    return _figure(of_contrast.abundance(contrast))


@_checked
def volcano(contrast: Contrast, label: str | None = None) -> Figure:
    """A volcano plot for each type, or for the type `label`."""
    return _figure(of_contrast.volcanoes(contrast, label))


@_checked
def responses(contrast: Contrast) -> Figure:
    """The folds of the leading genes that respond in all types, and of those that respond in one."""
    return _figure(of_contrast.responses(contrast))


def _figure(plot: Plot) -> Figure:
    return plot.draw(pyplot.figure())


def _several(evaluations: Evaluation | Sequence[Evaluation]) -> Sequence[Evaluation]:
    return [evaluations] if isinstance(evaluations, Evaluation) else evaluations


def _require(cells: pd.DataFrame, columns: Sequence[str]) -> None:
    if missing := [column for column in columns if column not in cells]:
        raise DenotaError(f"The cells have no column {listing(missing)}. They have: {listing(cells.columns, 30)}.")


def _annotation(result: Annotation | AnnData, key: str) -> Annotation:
    """An AnnData's annotation has denota's columns under their short names, beside the rest of `obs`."""
    if isinstance(result, Annotation):
        return result
    if f"{key}_label" not in result.obs or key not in result.uns:
        raise DenotaError(
            f"This needs both obs['{key}_label'] and uns['{key}']. Call denota.annotate on the data first."
        )
    own = {name.removeprefix(f"{key}_"): column for name, column in result.obs.items() if name.startswith(f"{key}_")}
    record, probabilities = result.uns[key], result.obsm[f"{key}_probabilities"]
    return Annotation(
        result.obs.assign(**own),
        None if issparse(probabilities) else pd.DataFrame(probabilities, result.obs_names, record["types"]),
        genes=pd.DataFrame(),
        embedding=result.obsm.get(f"X_{key}"),
        layout=result.obsm.get(f"X_{key}_umap"),
        hierarchy=Hierarchy(list(record["types"])),
        expected_accuracy=record["expected_accuracy"].set_index("type") if "expected_accuracy" in record else None,
    )


def _evidence(result: Evidence | Comparison | AnnData, key: str) -> Evidence:
    if isinstance(result, AnnData):
        return Evidence.from_annotations(result.uns, result.var, key)
    if (evidence := result.evidence if isinstance(result, Comparison) else result) is None:
        raise DenotaError("This comparison has no evidence, because denota did not measure any on its cells.")
    return evidence
