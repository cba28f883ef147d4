"""Log-probabilities of counts."""

import torch
from torch import Tensor
from torch.nn import functional


def negative_binomial(counts: Tensor, log_means: Tensor, shapes: Tensor) -> Tensor:
    """Of each count, under the variance `mean + mean² / shape`."""
    log_odds = log_means - shapes.log()
    kernel = counts * log_odds - (counts + shapes) * functional.softplus(log_odds)
    # The gamma functions are slow, and cancel at a count of zero.
    detected = counts.nonzero(as_tuple=True)
    count, shape = counts[detected], shapes[detected]
    return kernel.index_put(detected, (count + shape).lgamma() - shape.lgamma() - (count + 1).lgamma(), accumulate=True)


def zero_inflated(counts: Tensor, log_probabilities: Tensor, dropout_logits: Tensor) -> Tensor:
    """Of each count, if it is replaced by zero with the probability `sigmoid(dropout_logits)`."""
    either = torch.where(counts == 0, torch.logaddexp(log_probabilities, dropout_logits), log_probabilities)
    return either - functional.softplus(dropout_logits)
