"""Minimises a smooth convex function above lower bounds, by projected L-BFGS."""

from collections import deque
from collections.abc import Callable

import numpy as np

from cnb.arrays import Floats

MEMORY = 20
MAX_STEPS = 100
MAX_HALVINGS = 30


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    lowest: Floats,
    curvature: Floats,
    tolerance: float,
) -> Floats:
    """`objective` gives a value and its gradient, and `curvature` guesses the Hessian's diagonal.

    The search ends when a step promises to gain less than `tolerance`.
    """
    point = start
    value, gradient = objective(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    for _ in range(MAX_STEPS):
        free = (point > lowest) | (gradient < 0)
        direction = np.zeros_like(point)
        direction[free] = -_newton_step(
            gradient[free], curvature[free], [(move[free], bend[free]) for move, bend in history]
        )
        if -(gradient @ direction) < tolerance:
            break
        for _ in range(MAX_HALVINGS):
            trial = np.maximum(point + direction, lowest)
            trial_value, trial_gradient = objective(trial)
            if trial_value < value + 1e-4 * min(float(gradient @ (trial - point)), 0):
                break
            direction /= 2
        else:
            break
        history.append((trial - point, trial_gradient - gradient))
        point, value, gradient = trial, trial_value, trial_gradient
    return point


def _newton_step(
    gradient: Floats, curvature: Floats, history: list[tuple[Floats, Floats]]
) -> Floats:
    """The two-loop recursion over past moves and the changes of gradient that they caused."""
    pairs = [(move, bend, overlap) for move, bend in history if (overlap := move @ bend) > 1e-14]
    step, shares = gradient.copy(), []
    for move, bend, overlap in reversed(pairs):
        shares.append(move @ step / overlap)
        step -= shares[-1] * bend
    step /= curvature
    if pairs:
        _, bend, overlap = pairs[-1]
        step *= overlap / (bend @ (bend / curvature))
    for move, bend, overlap in pairs:
        step += (shares.pop() - bend @ step / overlap) * move
    return step
