"""The default method's trained networks, as prediction runs them.

This is the arithmetic of `autoencoder.py`, with all that is the same for every cell folded into the weights.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from denota.annotation.methods.default.networks.autoencoder import spread_of
from denota.annotation.methods.default.networks.power_transform import MEAN_SQUARE
from denota.model.file import Arrays


@dataclass(frozen=True, eq=False)
class Member:
    """One network. It reads the first `len(encoder)` of the model's genes."""

    encoder: np.ndarray
    encoder_bias: np.ndarray
    classifier: np.ndarray
    classifier_bias: np.ndarray

    @classmethod
    def load(cls, arrays: Arrays, prefix: str) -> Self:
        encoder, bias, *head = (arrays[f"{prefix}.{field.name}"] for field in fields(cls))
        length = (len(encoder) * MEAN_SQUARE) ** 0.5
        # With each layer's outputs centred, normalising the code only has to divide, and members' logits can be mixed.
        parts = (encoder * length, bias - arrays[f"{prefix}.centre"] @ encoder, *head)
        return cls(*(part - part.mean(axis=-1, keepdims=True) for part in parts))

    def encode(self, roots: np.ndarray) -> np.ndarray:
        roots = roots[:, : len(self.encoder)]
        code = roots @ self.encoder
        code /= np.sqrt(np.vecdot(roots, roots)).clip(min=1e-6)[:, None]
        code += self.encoder_bias
        code /= spread_of(code)
        return np.maximum(code, 0, out=code)


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: list[Member]

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        prefixes = sorted(key.removesuffix(".encoder") for key in arrays if key.endswith(".encoder"))
        return cls([Member.load(arrays, prefix) for prefix in prefixes])

    def run(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' mean logits (cells, types), and their codes side by side."""
        codes = np.hstack([member.encode(roots) for member in self.members])
        logits = codes @ np.vstack([member.classifier for member in self.members])
        return (logits + sum(member.classifier_bias for member in self.members)) / len(self.members), codes

    def run_held_out(self, roots: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The logits (cells, types) of reference cells, each from the one member that never saw it."""
        logits = np.zeros((len(folds), len(self.members[0].classifier_bias)), np.float32)
        for number, member in enumerate(self.members):
            logits[folds == number] = replace(self, members=[member]).run(roots[folds == number])[0]
        return logits
