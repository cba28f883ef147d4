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
    "Counts of the genes that best tell each pair of types apart are raised to the power 0.35, each cell is scaled to "
    "a fixed length, and four denoising autoencoders classify it. Unless cells are annotated one by one, a mixture "
    "model with gene factors for each sample then adapts those calls to the query. Cells whose probability of a new "
    f"type is above {ATYPICAL} are atypical, and above {NOVEL} unknown.",
    Abilities(streams=True, adapts=True, embeds=True, calibrates=True, side_by_side=True),
    markers=lambda arrays: Markers(arrays["drivers"], arrays["type_means"], arrays["type_detected"]),
    upgrade=upgrade,
)
