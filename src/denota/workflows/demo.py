"""`denota demo`: the whole job on the bundled example."""

from importlib.resources import as_file, files
from pathlib import Path

from denota.annotation import metrics
from denota.io.output.anndata_copy import write_copy
from denota.io.output.atomic import staging
from denota.io.output.guards import check_output
from denota.io.reading import open_cells
from denota.workflows.annotate import annotate
from denota.workflows.compare import compare
from denota.workflows.denoise import denoise
from denota.workflows.train import Training, train

REFERENCE_DONOR = "human1"


def demo(folder: Path, *, report: bool = True, force: bool = False) -> None:
    """Train on one donor, annotate the others, then denoise them and compare."""
    reference, query, model = folder / "reference.h5ad", folder / "query.h5ad", folder / "pancreas.denota"
    denoised, annotated, compared = folder / "denoised.h5ad", folder / "annotated", folder / "compared"
    for path in (reference, query):
        check_output(path, "demo", inputs=[], force=force)
    with as_file(files("denota") / "data" / "baron_pancreas.h5ad") as example, staging(folder) as stage:
        cells = open_cells(example)
        donated = (cells.obs["donor"] == REFERENCE_DONOR).to_numpy()
        write_copy(cells.subset(donated.nonzero()[0]), stage / reference.name)
        write_copy(cells.subset((~donated).nonzero()[0]), stage / query.name)
    print("Human pancreas, from Baron et al. 2016 (GSE84133): one donor is the reference, and three are the query.")

    print(f"\n$ denota train {reference} --labels cell_type -o {model}")
    train(Training([reference], ["cell_type"]), model, report=report, force=force)

    print(f"\n$ denota annotate {query} --model {model} --groupby donor -o {annotated}")
    result = annotate([query], model, annotated, groupby="donor", report=report, force=force)
    confusion = metrics.confusion(cells.obs["cell_type"][~donated], result.cells["best_guess"])
    print(
        f"Accuracy: {metrics.accuracy(confusion):.3f} on {len(result.cells):,} cells, against the authors' labels "
        f"(macro-F1 {metrics.macro_f1(confusion):.3f})."
    )

    print(f"\n$ denota denoise {query} --batch donor -o {denoised}")
    denoise(query, denoised, batch="donor", report=report, force=force)

    print(f"\n$ denota compare {denoised} --groupby cell_type -o {compared}")
    compare(denoised, compared, groupby="cell_type", report=report, force=force)
    if report:
        print(f"\nOpen {annotated / 'report.html'} and {compared / 'report.html'}.")
