"""A denoising autoencoder whose code also feeds a classifier."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional

from denota.annotation.methods.default.networks.power_transform import MEAN_SQUARE, POWER
from denota.model.runtime import Runtime
from denota.nn.corruptions import GeneNoise
from denota.nn.optimisers import AdamW
from denota.nn.training import one_cycle, train

BATCH = 128
RECONSTRUCTION_WEIGHT = 10.0
RECONSTRUCTED = 32
"""The cells of each batch that are decoded. Decoding all would take longer than the rest of a step."""


def standard_length(roots: Tensor) -> Tensor:
    return roots * ((roots.shape[1] * MEAN_SQUARE) ** 0.5 / roots.norm(dim=1, keepdim=True).clamp_min(1e-6))


@dataclass(frozen=True, eq=False)
class ClassifyingAutoencoder:
    """What prediction needs of the network. The decoder has done its work once training ends."""

    centre: Tensor
    """Each gene's mean input."""
    encoder: Tensor
    """(genes, code)."""
    encoder_bias: Tensor
    classifier: Tensor
    """(code, types)."""
    classifier_bias: Tensor

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def encode(self, roots: Tensor) -> Tensor:
        hidden = torch.addmm(self.encoder_bias, standard_length(roots) - self.centre, self.encoder)
        return functional.relu(functional.layer_norm(hidden, hidden.shape[1:]))

    def classify(self, code: Tensor) -> Tensor:
        return torch.addmm(self.classifier_bias, code, self.classifier)

    def pushes(self, roots: Tensor, codes: Tensor) -> Tensor:
        """How much each gene's being above average adds to each cell's logit for its own type (cells, genes)."""
        roots = standard_length(roots).requires_grad_()
        with torch.enable_grad():
            logits = self.classify(self.encode(roots))
            own = logits.gather(1, codes[:, None]).sum() - logits.mean(1).sum()
        # A gene's absence is left out, as it would name the markers of every other type.
        return torch.autograd.grad(own, roots)[0] * (roots.detach() - self.centre).clamp_min(0)


def fit_autoencoder(
    roots: Tensor,
    codes: Tensor,
    weights: Tensor,
    *,
    width: int,
    steps: int,
    gene_sd: float,
    runtime: Runtime,
) -> ClassifyingAutoencoder:
    """Learn to give the type and the clean profile of a corrupted cell. Cells are drawn in proportion to `weights`."""
    device, genes, types = runtime.device, roots.shape[1], int(codes.max()) + 1
    generator = torch.Generator().manual_seed(runtime.seed)
    draws = torch.multinomial(weights, steps * BATCH, replacement=True, generator=generator).to(device)
    roots, codes = roots.to(device), codes.to(device)
    learned = [
        torch.randn(genes, width, generator=generator) / (3 * genes) ** 0.5,
        torch.zeros(width),
        torch.randn(width, types, generator=generator) / 20,
        torch.zeros(types),
        torch.zeros(width, genes),
    ]
    *parameters, decoder = learned = [tensor.to(device).requires_grad_() for tensor in learned]
    network = ClassifyingAutoencoder(standard_length(roots[draws[:2048]]).mean(0), *parameters)
    corrupt = GeneNoise(POWER * gene_sd, (BATCH, genes), runtime.seed, device)

    def loss(step: int) -> Tensor:
        rows = draws[step * BATCH : (step + 1) * BATCH]
        clean = roots.index_select(0, rows)
        code = network.encode(corrupt(clean))
        target = standard_length(clean[:RECONSTRUCTED]).sub_(network.centre)
        error = functional.mse_loss(code[:RECONSTRUCTED] @ decoder, target)
        return functional.cross_entropy(network.classify(code), codes[rows]) + RECONSTRUCTION_WEIGHT * error

    train(AdamW(learned, 0.01), loss, steps=steps, rate=one_cycle(6e-3, steps), runtime=runtime)
    return ClassifyingAutoencoder(**{name: tensor.detach().cpu() for name, tensor in network.tensors().items()})
