"""Refusing, before any slow work, a dense result that would not fit."""

import shutil
from pathlib import Path

import psutil
from rich.filesize import decimal

from denota.errors import DenotaError


def check_memory(n_cells: int, n_genes: int, bytes_each: int = 4) -> None:
    _check(n_cells, n_genes, n_cells * n_genes * bytes_each, psutil.virtual_memory().available, "of memory")


def check_disk(folder: Path, n_cells: int, n_genes: int, size: int) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    _check(n_cells, n_genes, size, shutil.disk_usage(existing).free, f"of the disk of {existing}")


def _check(n_cells: int, n_genes: int, size: int, free: int, where: str) -> None:
    if size > free:
        raise DenotaError(
            f"Denoised values have no zeros, so {n_cells:,} cells by {n_genes:,} genes take {decimal(size)}, and "
            f"{decimal(free)} {where} is free. Choose some genes with `genes=`, and keep the model with "
            "`Denoiser.save`: any other gene can be computed from it later."
        )
