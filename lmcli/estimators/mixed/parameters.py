"""The parameters θ of V, in blocks.

A block has no coordinates of its own. It only knows how to take a step from where it stands, in units that make a step
of 1 a moderate one anywhere. So Newton's method sees a well-scaled problem with no bounds, whatever the data's units.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.frozen import Frozen


class Parameter(Protocol):
    @property
    def value(self) -> Floats: ...

    @property
    def size(self) -> int:
        """The length of a step."""

    def moved(self, step: Floats) -> Parameter: ...


Theta = tuple[Parameter, ...]


def moved(theta: Theta, step: Floats) -> Theta:
    """A block that does not move stays the same object, so that work on it can be reused."""
    blocks, start = [], 0
    for block in theta:
        own, start = step[start : start + block.size], start + block.size
        blocks.append(block.moved(own) if own.any() else block)
    return tuple(blocks)


class Free(Frozen, eq=False):
    """Numbers that may be anything."""

    value: Floats

    @property
    def size(self) -> int:
        return len(self.value)

    def moved(self, step: Floats) -> Free:
        return Free(self.value + step)


class Semidefinite(Frozen, eq=False):
    """The symmetric root of a covariance that may be singular: sinh(S), for any symmetric S.

    That is linear near 0, so the boundary is an ordinary point, and logarithmic far from it. At a variance of 0 the
    deviance is flat in the root, and its curvature is twice its slope in the variance: a false zero is a saddle."""

    vectors: Floats
    roots: Floats

    @staticmethod
    def of(factor: Floats) -> Semidefinite:
        return Semidefinite(*np.linalg.svd(factor)[:2])

    @cached_property
    def value(self) -> Floats:
        return (self.vectors * self.roots) @ self.vectors.T

    @property
    def size(self) -> int:
        return len(self.roots) * (len(self.roots) + 1) // 2

    def moved(self, step: Floats) -> Semidefinite:
        """By sinh(S + D) = sinh S cosh D + cosh S sinh D."""
        cosh_here = (self.vectors * np.hypot(1, self.roots)) @ self.vectors.T
        cosh, sinh = _functions_of(step, len(self.roots), np.cosh, np.sinh)
        return Semidefinite.of(self.value @ cosh + cosh_here @ sinh)

    def without_roots_to(self, most: float) -> Semidefinite:
        return Semidefinite(self.vectors, np.where(self.roots <= most, 0, self.roots))


class Definite(Frozen, eq=False):
    """A factor L of a covariance LL' whose first variance is 1, since σ² sets its size."""

    value: Floats

    @staticmethod
    def of(factor: Floats) -> Definite:
        return Definite(factor / np.linalg.norm(factor[0]))

    @property
    def size(self) -> int:
        return len(self.value) * (len(self.value) + 1) // 2 - 1

    def moved(self, step: Floats) -> Definite:
        (exponential,) = _functions_of(np.r_[0, step], len(self.value), np.exp)
        return Definite.of(self.value @ exponential)

    @staticmethod
    def along_steps(slopes: Floats) -> Floats:
        """The gradient of a function that changes by tr(slopes dS) as the covariance moves to L(I + dS)L'."""
        return (4 * slopes - 2 * np.diag(slopes.diagonal()))[_triangle(len(slopes))][1:]


def _functions_of(step: Floats, order: int, *functions: Callable[[Floats], Floats]) -> list[Floats]:
    """Of the symmetric matrix that has this lower triangle."""
    lower = np.zeros((order, order))
    lower[_triangle(order)] = step
    values, vectors = np.linalg.eigh(lower)
    return [(vectors * function(values)) @ vectors.T for function in functions]


@cache
def _triangle(order: int) -> tuple[Ints, ...]:
    return np.tril_indices(order)
