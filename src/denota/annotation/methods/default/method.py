"""The default method: four denoising autoencoders with classifiers, refined by the query and calibrated."""

from dataclasses import asdict, dataclass

from denota.annotation.contract import Abilities, Fitted, Markers, Method, Reference
from denota.annotation.methods.default.scorer import prepare_scorer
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
    """How many reference cells the model file holds, to calibrate on. With 0 it holds none."""


def _fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    from denota.annotation.methods.default.training import fit_ensemble  # only training needs torch

    with own_threads(runtime.accelerator is None):
        return fit_ensemble(reference, runtime, **asdict(settings))


METHOD = Method(
    Settings,
    _fit,
    prepare_scorer,
    "Counts of the genes that best tell each pair of types apart are raised to the power 0.35, each cell is scaled to "
    "a fixed length, and each gene is centred.",
    Abilities(streams=True, adapts=True, embeds=True, calibrates=True, side_by_side=True),
    markers=lambda arrays: Markers(arrays["drivers"], arrays["type_means"], arrays["type_detected"]),
    facts=lambda arrays: {"reference_cells_in_file": len(arrays.get("held_out.codes", ()))},
)
