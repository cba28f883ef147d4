"""`denota denoise`: read, train or load a denoiser, stream the result to a file, report."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.denoising.bound import BoundModel
from denota.denoising.denoiser import Denoiser
from denota.denoising.evidence import Evidence
from denota.denoising.matching import find_wanted
from denota.denoising.record import gene_record, run_record
from denota.denoising.room import check_disk, check_memory
from denota.errors import DenotaError
from denota.io.exports import TENX_FILES, check_tenx, write_cell_table, write_tenx
from denota.io.reading import open_cells
from denota.io.tables import write_table
from denota.io.writing import LayerWriter, Placement, write_copy
from denota.options import ReadOptions
from denota.workflows.cluster import connect
from denota.workflows.loading import load
from denota.workflows.run import Run

KEY = "denoised"
# On disk, for each value of each kind of output. A folder has no suffix.
BYTES_EACH = {".h5ad": 4, ".zarr": 4, ".csv": 13, "": 9}


def denoise(
    data: Path,
    output: Path,
    *,
    method: str | None = None,
    batch: str | None = None,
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
    if model is not None and (method or batch or settings or save_model):
        raise DenotaError("--method, --batch, --set and --save-model are for training. Leave them out with --model.")
    if save_model and _is_among_results(save_model, output):
        raise DenotaError(
            f"--save-model {save_model} could be replaced by a result. Choose another name: model.denota."
        )
    genes, gene_files = _gene_names(genes)
    inputs = [data, *gene_files, *([] if model is None else [model])]
    chosen = {"method": method, "batch": batch, "genes": genes, "model": model, **asdict(reading or ReadOptions())}
    names, saved = () if output.suffix else (*TENX_FILES, "genes.csv"), [save_model] if save_model else []
    run = Run("denoise", output, inputs, chosen, seed, force, names=names, extra_outputs=saved)
    if model is None:
        denoiser = Denoiser(method or "denota", seed=seed, device=device, progress=True, **(settings or {}))
    else:
        denoiser = _load(model, device)
    run.settings |= {"method": denoiser.method, **asdict(denoiser.settings)}
    cells = open_cells(data, reading, genes=denoiser.genes_.names if model else ())
    run.decide(cells.decisions)
    wanted = None if genes is None else np.fromiter(dict.fromkeys(np.concatenate(find_wanted(cells, genes))), int)
    _check_room(cells, wanted, output)

    with run.writing() as folder, connect(scheduler) as client:
        evidence = denoiser.assess(cells) if model else denoiser.fit(cells, batch=batch).evidence_
        if save_model:
            denoiser.save(save_model)
        bound = denoiser.bind(cells, wanted)
        _explain(run, denoiser, bound, evidence, trained=model is None)
        if output.suffix in (".h5ad", ".zarr"):
            run.warn(_write_copy(folder / output.name, cells, denoiser, bound, evidence, client))
        elif output.suffix == ".csv":
            means = bound.collect(cells, client=client, progress=True).means
            write_cell_table(folder / output.name, cells, bound.columns, means)
        else:
            _write_folder(folder, cells, bound, evidence, client)
    print(evidence.verdict)
    if report:
        from denota.report.pages import write_denoise_report

        write_denoise_report(run.for_report(), evidence)


def _is_among_results(path: Path, output: Path) -> bool:
    inside = path.resolve().is_relative_to(output.resolve()) if output.suffix else path.resolve() == output.resolve()
    return inside or path.suffix in (".csv", ".gz", ".html", ".json")


def _gene_names(given: Sequence[str] | None) -> tuple[list[str] | None, list[Path]]:
    """The genes of `--genes`, and the files that some of them came from."""
    if given is None:
        return None, []
    names, files = [], []
    for entry in given:
        if entry.endswith(".txt"):
            files.append(Path(entry))
            names += files[-1].read_text(encoding="utf-8-sig", errors="replace").splitlines()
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


def _check_room(cells: Cells, wanted: np.ndarray | None, output: Path) -> None:
    columns = np.arange(cells.n_genes) if wanted is None else wanted
    size = cells.n_cells * len(columns) * BYTES_EACH[output.suffix]
    if output.suffix == ".csv":
        check_memory(cells.n_cells, len(columns), bytes_each=8)
    elif not output.suffix:
        check_tenx(cells, columns)
    else:
        # A layer of many genes is as wide as X; one of few stores an index with each value. The counts are copied too.
        probe = cells.take(cells.sample(200, seed=0))
        layer = min(4 * Placement.of(cells, wanted).width, 16 * len(columns))
        size = cells.n_cells * (layer + 8 * probe.nnz // probe.shape[0])
    check_disk(output.parent, cells.n_cells, len(columns), size)


def _explain(run: Run, denoiser: Denoiser, bound: BoundModel, evidence: Evidence, *, trained: bool) -> None:
    described, kept = denoiser.describe(), int((bound.targets[bound.columns] < 0).sum())
    lines = [f"Trained on {described['cells']:,} of the {len(bound.batches):,} cells."] if trained else []
    if not trained and evidence.summary() == described["evidence"]:
        lines.append(
            "Too few of these cells are new to the model to judge it afresh: the evidence is from its training."
        )
    if not bound.umis:
        lines.append("The values are not UMI counts: each cell's median detected value was taken for one molecule.")
    if kept:
        lines.append(f"{kept:,} genes are not in the model, and keep their observed counts.")
    run.decide([*bound.decisions, *lines])
    run.warn([*bound.warnings, *([] if evidence.helps else [evidence.verdict])])
    run.results |= {"method": denoiser.method, "preprocessing": described["summary"]}
    run.results |= {"verdict": evidence.verdict, "evidence": evidence.summary()}


def _write_folder(folder: Path, cells: Cells, bound: BoundModel, evidence: Evidence, client: Any) -> None:
    blocks = bound.blocks(cells, client=client, progress=True)
    write_tenx(folder, cells, bound.columns, ((rows, part.means) for rows, part in blocks))
    genes = gene_record(bound, evidence, KEY).iloc[bound.columns]
    write_table(genes.rename_axis("gene"), folder / "genes.csv", index=True)


@dataclass(frozen=True)
class _WriteBlock:
    """Denoises a block and writes it, so that only its embedding travels back from a worker."""

    bound: BoundModel
    layer: LayerWriter

    def __call__(self, rows: range, counts: csr_matrix) -> np.ndarray:
        means, embedding = self.bound(rows, counts)
        self.layer.write(rows, means)
        return embedding


def _write_copy(
    path: Path, cells: Cells, denoiser: Denoiser, bound: BoundModel, evidence: Evidence, client: Any
) -> tuple[str, ...]:
    """Write the input with the results added, and give the warnings about what it lacks."""
    copy = write_copy(cells, path)
    layer, size = copy.layer(KEY, genes=bound.wanted, block_rows=bound.block_rows), bound.block_rows
    if path.suffix == ".zarr":
        parts = map_blocks(
            _WriteBlock(bound, layer), cells, client=client, size=size, description="Denoising", progress=True
        )
        embeddings = [embedding for _, embedding in parts]
    else:  # HDF5 allows one writer, which stores a block while the next is computed
        embeddings = []
        with ThreadPoolExecutor(1) as writer:
            written = writer.submit(lambda: None)
            for rows, (means, embedding) in bound.blocks(cells, client=client, progress=True):
                written.result()
                written = writer.submit(layer.write, rows, means)
                embeddings.append(embedding)
            written.result()
    obsm = {f"X_{KEY}": np.vstack(embeddings)} if embeddings[0].shape[1] else {}
    copy.add(var=gene_record(bound, evidence, KEY), obsm=obsm, uns={KEY: run_record(denoiser, evidence)})
    return copy.warnings
