"""What is taken off each variable before summing, so that the sums hold differences and not offsets."""

from __future__ import annotations

import numpy as np

from lmcli.core.cholesky import cholesky
from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Floats
from lmcli.design.recipe import Recipe
from lmcli.frozen import Frozen

_MEDIAN_ROWS = 101
# The variance inflation of a column up to which sums in plain doubles are accurate enough.
MOST_INFLATION = 1e3


class Centring(Frozen):
    # One row for each variable: a single column, or one for each row of data.
    centres: Floats
    # A rough fit of the last variable on the monomials, also taken off it. With that, a response
    # that the model explains almost wholly does not cancel away its residual sum of squares.
    pilot: Floats | None = None

    @staticmethod
    def from_sample(recipe: Recipe, values: Floats, with_pilot: bool) -> tuple[Centring, bool]:
        """Also whether the sample's columns look so collinear that a later pass will have to judge them."""
        variables, rows = values.shape
        if not rows:
            return Centring(np.zeros((variables, 1))), False
        start = np.sort(values[:, :_MEDIAN_ROWS], axis=1)
        centring = Centring(start[:, [start.shape[1] // 2]])
        if rows < 1.5 * len(recipe.monomials):
            return centring, False
        dense = centring.expand(recipe, values)
        with np.errstate(all="ignore"):
            gram = dense @ dense.T
        if not np.isfinite(gram).all():
            return centring, False
        squares = gram.diagonal()
        floors = 1e-6 * squares
        floors[variables] = np.inf
        _, inverse, kept = cholesky(gram, floors)
        inflation = np.where(kept, np.einsum("ij,ij->i", inverse, inverse) * squares, np.where(squares, np.inf, 1))
        inflation[variables] = 1
        # A raw product of a variable that is far from zero is nearly a multiple of its other parts.
        multiplied = list({number for monomial in recipe.monomials[1 + variables :] for number in monomial})
        most = MOST_INFLATION ** (1 / max(len(recipe.monomials[-1]) - 1, 1))
        is_far = np.abs(centring.centres[multiplied, 0]) > np.sqrt(most * squares[1:][multiplied] / rows)
        pilot = inverse @ (inverse.T @ gram[variables]) if with_pilot else None
        return Centring(centring.centres, pilot), bool((inflation > MOST_INFLATION).any() or is_far.any())

    def expand(self, recipe: Recipe, values: Floats) -> Floats:
        """One row for each monomial of the centred variables."""
        dense = np.empty((len(recipe.monomials), values.shape[1]))
        dense[0] = 1
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(values, self.centres, out=dense[1 : 1 + len(values)])
            for row, divisor, variable in _products(recipe):
                np.multiply(dense[divisor], dense[variable], out=dense[row])
            if self.pilot is not None:
                dense[len(values)] -= self.pilot @ dense
        return dense

    def products(self, recipe: Recipe) -> Floats:
        """Each monomial of the centres themselves."""
        return Centring(np.zeros((1, 1))).expand(recipe, self.centres)[:, 0]

    def expand_exactly(self, recipe: Recipe, values: Floats) -> DoubleDouble:
        dense = DoubleDouble.of(np.ones((len(recipe.monomials), values.shape[1])))
        dense[1 : 1 + len(values)] = DoubleDouble.sum_of(values, -self.centres)
        for row, divisor, variable in _products(recipe):
            dense[row] = dense[divisor] * dense[variable]
        return dense


def _products(recipe: Recipe) -> list[tuple[int, int, int]]:
    first = 1 + len(recipe.variables)
    return [
        (row, recipe.position[monomial[:-1]], 1 + monomial[-1])
        for row, monomial in enumerate(recipe.monomials[first:], start=first)
    ]
