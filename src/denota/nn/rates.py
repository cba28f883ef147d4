"""Schedules of the learning rate."""

import math
from collections.abc import Callable


def one_cycle(peak: float, steps: int, warm_up: float = 0.2) -> Callable[[int], float]:
    """A rate that climbs to `peak` over the first `warm_up` of the steps, then falls to zero along a cosine."""
    top = max(1, round(warm_up * steps))

    def rate(step: int) -> float:
        if step < top:
            return peak * (step + 1) / top
        return peak * (1 + math.cos(math.pi * (step - top) / (steps - top))) / 2

    return rate
