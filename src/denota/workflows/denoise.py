"""`denota denoise`: read, train or load a denoiser, stream the result to a file, report."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from denota.denoising.denoiser import Denoiser
from denota.denoising.inputs.matching import find_wanted
from denota.denoising.job import Job
from denota.errors import DenotaError
from denota.io.output.exports import TENX_FILES
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.reading import open_cells
from denota.io.sheet import sheet_files
from denota.io.text import read_rows
from denota.options import ReadOptions
from denota.workflows.cluster import connect
from denota.workflows.denoised_output import BYTES_EACH, check_free_space, write_denoised
from denota.workflows.loading import load
from denota.workflows.run import Run


def denoise(
    data: Path,
    output: Path,
    *,
    method: str | None = None,
    batch: str | None = None,
    sheet: Path | None = None,
    remove_ambient: bool = False,
    genes: Sequence[str] | None = None,
    model: Path | None = None,
    save_model: Path | None = None,
    settings: dict[str, Any] | None = None,
    reading: ReadOptions | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    report: bool = True,
) -> None:
    if output.suffix not in BYTES_EACH:
        raise DenotaError(f"-o {output}: name an .h5ad, .zarr or .csv file, or a 10x-style folder without a suffix.")
    if model is not None and (method or settings or save_model):
        raise DenotaError("--method, --set and --save-model are for training. Leave them out with --model.")
    if save_model and _is_among_results(save_model, output):
        raise DenotaError(
            f"--save-model {save_model} could be replaced by a result. Choose another name: model.denota."
        )
    genes, gene_files = _gene_names(genes)
    inputs = [data, *gene_files, *sheet_files(sheet), *([] if model is None else [model])]
    chosen = {"method": method, "batch": batch, "sheet": sheet, "genes": genes, "model": model}
    chosen |= asdict(reading or ReadOptions())
    names, saved = () if output.suffix else (*TENX_FILES, "genes.csv"), [save_model] if save_model else []
    run = Run("denoise", output, inputs, chosen, seed, force, names=names, extra_outputs=saved)
    if model is None:
        denoiser = Denoiser(method or "denota", seed=seed, device=device, progress=True, **(settings or {}))
    else:
        denoiser = _load(model, device)
    denoiser.remove_ambient |= remove_ambient
    run.settings |= {"method": denoiser.method, "remove_ambient": denoiser.remove_ambient, **asdict(denoiser.settings)}
    cells = open_cells(data, reading, genes=denoiser.genes_.names if model else ())
    run.decide(cells.decisions)
    wanted = None if genes is None else np.fromiter(dict.fromkeys(np.concatenate(find_wanted(cells, genes))), int)

    with run.writing() as folder, connect(scheduler) as client:
        called = denoiser.call_cells(cells, batch, training=model is None, sheet=sheet, client=client)
        run.decide(called.decisions)
        check_free_space(called, wanted, output)
        job = Job.start(called, denoiser, wanted, train=model is None)
        if save_model:
            denoiser.save(run.staged(save_model))
        run.decide(job.decisions)
        run.warn(job.warnings)
        run.results |= {"method": denoiser.method, "preprocessing": denoiser.contract.summary}
        run.results |= {"verdict": job.evidence.verdict, "evidence": job.evidence.summary()}
        run.warn(write_denoised(folder, output, job, client))
        if report:
            from denota.report.denoising import page

            run.report(lambda: page(job.evidence, denoiser.method))
    print(job.evidence.verdict)


def _is_among_results(path: Path, output: Path) -> bool:
    inside = path.resolve().is_relative_to(output.resolve()) if output.suffix else path.resolve() == output.resolve()
    return inside or path.suffix in (".csv", ".gz", ".html", ".json")


def _gene_names(given: Sequence[str] | None) -> tuple[list[str] | None, list[Path]]:
    """The genes of `--genes`, and the files that some of them came from."""
    if given is None:
        return None, []
    names, files = [], []
    for entry in given:
        if entry.lower().endswith(".txt"):
            files.append(Path(entry))
            with blaming(entry, "as a list of genes"):
                names += unguard(name for row in read_rows(files[-1], "\t;,") for name in row)
        else:
            names += entry.split(",")
    return [name.strip() for name in names if name.strip()], files


def _load(path: Path, device: str) -> Denoiser:
    model = load(path, device=device, progress=True)
    if not isinstance(model, Denoiser):
        raise DenotaError(
            f"{path} is a model for `denota annotate`. Save a denoiser with `denota denoise --save-model`."
        )
    return model
