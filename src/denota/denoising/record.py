"""What a denoised data set says about its denoising, in `var` and `uns`."""

from typing import Any

import numpy as np
import pandas as pd

from denota.denoising.bound import BoundModel
from denota.denoising.denoiser import Denoiser
from denota.denoising.evidence import Evidence
from denota.version import __version__


def gene_record(bound: BoundModel, evidence: Evidence, key: str) -> pd.DataFrame:
    """Whether the layer holds denoised values of each gene, and the gene's evidence."""
    table = evidence.genes.astype(np.float32).add_prefix(f"{key}_")
    table.insert(0, key, (bound.targets >= 0) & np.isin(np.arange(len(table)), bound.columns))
    return table


def run_record(model: Denoiser, evidence: Evidence) -> dict[str, Any]:
    described = model.describe()
    params = {name: described[name] for name in ("method", "seed", "cells")} | described["settings"]
    params = {name: list(value) if isinstance(value, tuple) else value for name, value in params.items()}
    return {
        "params": params | {"batch": model.batch_ or "", "version": __version__},
        "evidence": evidence.summary(),
        "curves": {name: column.to_numpy() for name, column in evidence.curves.items()},
    }
