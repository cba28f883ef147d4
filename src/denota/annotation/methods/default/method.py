"""The default method: denoising autoencoders give each cell's prior, and a mixture fitted to the query refines it."""

from dataclasses import asdict, dataclass

from denota.annotation.contract import Abilities, Fitted, Markers, Method, Reference
from denota.annotation.methods.default.format_1 import upgrade
from denota.annotation.methods.default.query.novelty import ATYPICAL, NOVEL
from denota.annotation.methods.default.scorer import prepare_scorer
from denota.annotation.methods.default.training import fit_model
from denota.model.runtime import Runtime
from denota.threads import own_threads


@dataclass(frozen=True)
class Settings:
    genes: int = 0
    """How many of the genes that best tell types apart the model reads; 0 chooses by the number of types."""
    steps: int = 0
    """Training steps for each network; 0 chooses by the numbers of cells and types."""
    max_cells: int = 20_000
    """A larger reference is sampled down to this, from its largest types."""
    held_out_cells: int = 1500
    """How many held-out reference cells are called at several depths, for calibration and expected accuracy."""


def _fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    runtime.check_device()
    with own_threads():
        return fit_model(reference, runtime, **asdict(settings))


METHOD = Method(
    Settings,
    _fit,
    prepare_scorer,
    "Counts of the genes that best separate each pair of types are raised to the power 0.35, L2-normalised in each "
    "cell, and classified by four denoising autoencoders. Except in per-cell scoring, a mixture model with each "
    "sample's gene-wise batch effects then adapts these calls to the query. A cell is novel (Unknown) if its "
    f"probability of being a new type is above {NOVEL}. It is atypical if that is above {ATYPICAL}, or if it and its "
    "neighbours express genes that are silent in the reference's cells of its type.",
    Abilities(streams=True, adapts=True, embeds=True, calibrates=True, side_by_side=True),
    markers=lambda arrays: Markers(arrays["drivers"], arrays["type_means"], arrays["type_detected"]),
    upgrade=upgrade,
)
