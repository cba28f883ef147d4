"""What a denoised data set says about its denoising, in `var`, `obsm` and `uns`."""

from typing import Any

import numpy as np
import pandas as pd

from denota.denoising.block_denoiser import BoundModel
from denota.denoising.denoiser import Denoiser
from denota.denoising.evidence.results import Evidence
from denota.version import __version__


def gene_record(bound: BoundModel, evidence: Evidence, key: str) -> pd.DataFrame:
    """Whether the layer holds denoised values of each gene, and the gene's evidence."""
    table = evidence.genes.astype(np.float32).add_prefix(f"{key}_")
    table.insert(0, key, (bound.targets >= 0) & np.isin(np.arange(len(table)), bound.columns))
    return table


def denoising_slots(
    model: Denoiser, bound: BoundModel, evidence: Evidence, embedding: np.ndarray, key: str
) -> dict[str, Any]:
    """The `var`, `obsm` and `uns` that go with the layer."""
    described = model.describe()
    params = {name: described[name] for name in ("method", "seed", "cells")} | described["settings"]
    params = {name: list(value) if isinstance(value, tuple) else value for name, value in params.items()}
    record = {
        "params": params | {"batch": model.batch_ or "", "version": __version__},
        "cells": len(embedding),
        "evidence": evidence.summary(),
        "curves": {name: column.to_numpy() for name, column in evidence.curves.items()},
    }
    obsm = {f"X_{key}": embedding if embedding.shape[1] else None}
    return {"var": gene_record(bound, evidence, key), "obsm": obsm, "uns": {key: record}}
