"""Newton's method on the profiled deviance, with derivatives by central differences.

With gradient g and Hessian H, the step is -H⁻¹g, and the decrement g'H⁻¹g is twice the fall that it promises. The
search ends where that is negligible and no direction curves downwards. H costs the square of the parameters, so
with many of them the first steps take only its diagonal, and learn the rest from the gradients (BFGS).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from lmcli.core.types import Floats
from lmcli.estimators.mixed.parameters import Theta, moved
from lmcli.estimators.mixed.profile import Profile
from lmcli.frozen import Frozen

_FEW_PARAMETERS = 9
_MOST_STEPS = 100
_LONGEST_STEP = 1.5
_LEAST_DIFFERENCE = 5e-4
# Past this much rounding in the deviance, its differences mean nothing.
_MOST_ROUNDING = 1e-3


class Point(Frozen):
    theta: Theta
    profile: Profile

    @property
    def deviance(self) -> float:
        return self.profile.deviance

    @property
    def tolerance(self) -> float:
        """A fall in the deviance that is not worth having."""
        return 1e-11 * self.profile.n + 20 * self.profile.rounding


class Criterion(Protocol):
    def __call__(self, theta: Theta) -> Profile: ...

    @property
    def gradient(self) -> Callable[[Point], Floats] | None:
        """Where it has a formula, the Hessian is taken from that."""


class Derivatives(Frozen):
    centre: Point
    # The length of the differences, and the points that far ahead and behind along each parameter.
    difference: float
    sides: list[tuple[Point, Point]]
    hessian: Floats

    @staticmethod
    def at(criterion: Criterion, centre: Point, is_whole: bool) -> Derivatives:
        """With the whole Hessian, or its diagonal."""
        size, h = sum(block.size for block in centre.theta), max(_LEAST_DIFFERENCE, centre.profile.rounding**0.25 / 2)
        gradient = criterion.gradient
        pairs = list(combinations(range(size), 2)) if is_whole and not gradient else []
        # Each moves one or two parameters, ahead or back.
        steps = [(moving, sign) for moving in [*combinations(range(size), 1), *pairs] for sign in (1, -1)]
        deviances, on_axes = np.zeros(len(steps)), {}
        # In this order neighbours share their first blocks, which cost the most.
        for at in sorted(range(len(steps)), key=lambda at: [(-each, steps[at][1]) for each in steps[at][0]]):
            moving, sign = steps[at]
            point = _step(criterion, centre, np.bincount(moving, minlength=size).astype(float) * (sign * h))
            deviances[at] = point.deviance
            if at < 2 * size:
                on_axes[at] = point
        curvatures = (deviances[::2] + deviances[1::2] - 2 * centre.deviance) / h**2
        hessian = np.diag(curvatures[:size])
        for (i, j), both in zip(pairs, curvatures[size:]):
            hessian[i, j] = hessian[j, i] = (both - curvatures[i] - curvatures[j]) / 2
        found = Derivatives(centre, h, [(on_axes[2 * at], on_axes[2 * at + 1]) for at in range(size)], hessian)
        if gradient:
            hessian = found.gradient_of(gradient)
            return replace(found, hessian=(hessian + hessian.T) / 2)
        return found

    def learning_from(self, before: Derivatives | None, step: Floats) -> Derivatives:
        """With a positive-definite Hessian that accounts for the change in the gradient over the step here."""
        if before is None or (change := self.gradient - before.gradient) @ step <= 0:
            return replace(self, hessian=np.abs(self.hessian) + self.least_curvature * np.eye(len(step)))
        expected = before.hessian @ step
        update = np.outer(change, change) / (change @ step) - np.outer(expected, expected) / (expected @ step)
        return replace(self, hessian=before.hessian + update)

    def gradient_of(self, function: Callable[[Point], Floats | float]) -> Floats:
        """Of any function of the point, with a first axis for the parameters."""
        return np.array([function(ahead) - function(behind) for ahead, behind in self.sides]) / (2 * self.difference)

    @cached_property
    def gradient(self) -> Floats:
        return self.gradient_of(lambda point: point.deviance)

    @property
    def least_curvature(self) -> float:
        """Any less may be an error of the differences."""
        return 1e-6 + 20 * self.centre.profile.rounding / self.difference**2

    @cached_property
    def curvatures(self) -> tuple[Floats, Floats]:
        """Rising, and their directions in columns."""
        return np.linalg.eigh(self.hessian)

    @cached_property
    def step(self) -> Floats:
        """It goes downhill along a downward curve too, even from the top."""
        curvatures, directions = self.curvatures
        slopes = self.gradient @ directions
        lengths = np.abs(slopes) / np.maximum(np.abs(curvatures), self.least_curvature)
        lengths = np.where(curvatures < -self.least_curvature, np.maximum(lengths, 0.25), lengths)
        return directions @ np.copysign(np.minimum(lengths, _LONGEST_STEP), -slopes)

    @property
    def decrement(self) -> float:
        return -float(self.gradient @ self.step) - min(float(self.step @ self.hessian @ self.step), 0)

    @property
    def is_close(self) -> bool:
        """Whether the step may be the last. It leaves an error of about its square in θ, and of about itself in the
        degrees of freedom, which matters the less the more there are."""
        return bool(np.abs(self.step).max() <= min(5e-7 * self.curvatures[0][0], 2e-3))


class Search(Frozen):
    point: Point
    # The last that could be taken. After a search that converged, they are as good as at the point.
    derivatives: Derivatives | None
    converged: bool


def minimize(criterion: Criterion, start: Theta) -> Search:
    point, here, size = Point(start, criterion(start)), None, sum(block.size for block in start)
    rough_steps, taken = size if size > _FEW_PARAMETERS and not criterion.gradient else 0, np.zeros(size)
    for count in range(rough_steps + _MOST_STEPS):
        if point.profile.rounding > _MOST_ROUNDING:
            break
        try:
            before, here = here, Derivatives.at(criterion, point, is_whole := count >= rough_steps)
        except np.linalg.LinAlgError:
            break
        here = here if is_whole else here.learning_from(before, taken)
        is_last = here.decrement <= point.tolerance or (is_whole and here.is_close)
        point, taken = _along(criterion, point, here.step, here.decrement, tries=1 if is_last else 25)
        if is_last or not taken.any():
            if is_whole:
                # Where no step helps, a small decrement is only the error of the differences.
                return Search(point, here, is_last or here.decrement <= max(1e-5, 1e3 * point.tolerance))
            rough_steps = 0
    return Search(point, here, converged=False)


def _along(criterion: Criterion, start: Point, step: Floats, decrement: float, tries: int) -> tuple[Point, Floats]:
    """A lower point and the step to it, or else the start."""

    def tried(length: float) -> Point:
        try:
            point = _step(criterion, start, length * step)
        except np.linalg.LinAlgError:
            return start
        return point if point.deviance < start.deviance else start

    for length in 0.5 ** np.arange(tries):
        if (point := tried(length)) is not start:
            break
    else:
        return start, 0 * step
    # Far below a variance, the deviance falls faster than a parabola.
    if tries > 1 and length == 1 and start.deviance - point.deviance > 0.56 * decrement:
        while np.abs(length * step).max() < _LONGEST_STEP and (further := tried(2 * length)).deviance < point.deviance:
            point, length = further, 2 * length
    return point, length * step


def _step(criterion: Criterion, start: Point, step: Floats) -> Point:
    theta = moved(start.theta, step)
    return Point(theta, criterion(theta))
