"""Well-conditioned columns that span what a model's raw columns do, in the same order.

The sums are of centred variables, such as u = t - c. A raw column is an exact combination of their products. Take out
of it the parts that earlier columns span already, and its working column is what stays:

    raw       1    t = u + c    t² = u² + 2cu + c²
    working   1    u            u²

The part taken out is the column's overlap: here t² overlaps 2c of the second working column and c² of the first.
Weights are fractions, so nothing is rounded.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import comb, prod

from lmcli.core.combinations import Exact
from lmcli.design.basis import Basis
from lmcli.design.coding import Coding, Column, Pattern
from lmcli.design.recipe import Monomial, divisors
from lmcli.formula.terms import Term

# A product of centred variables, in the rows of some levels: u² where g is "b".
Product = tuple[Monomial, Pattern]
# A column as a weighted sum of such products.
Expansion = Mapping[Product, Exact]
# Positions, each with the sign that it is added with.
Signed = list[tuple[int, int]]


def expand(basis: Basis, raw: Sequence[tuple[int, Monomial]], pattern: Pattern = ()) -> Expansion:
    """Writes a signed sum of products of raw variables in centred ones, the highest powers first."""
    centres, pilot = basis.centring.centres[:, 0], basis.centring.pilot
    expansion: dict[Product, Exact] = defaultdict(int)
    for sign, monomial in raw:
        powers = Counter(monomial)
        for divisor, quotient in reversed(list(divisors(monomial))):
            binomial = prod(comb(power, divisor.count(variable)) for variable, power in powers.items())
            expansion[divisor, pattern] += sign * binomial * prod(Fraction(centres[variable]) for variable in quotient)
        if pilot is not None and monomial == (len(centres) - 1,):
            # The response was summed less its pilot fit, which is put back.
            for other, weight in zip(basis.recipe.monomials, pilot.tolist()):
                expansion[other, pattern] += sign * Fraction(weight)
    return {key: weight for key, weight in expansion.items() if weight}


class WorkingColumns:
    """Built one column at a time. Each of the three lists has an entry for each column."""

    def __init__(self, basis: Basis, references: Mapping[str, str], coding: Coding) -> None:
        self._basis, self._references, self._coding = basis, references, coding
        self.expansions: list[Expansion] = []
        # Weights on the columns of the basis.
        self.in_basis: list[dict[int, Exact]] = []
        # Weights on earlier working columns.
        self.overlaps: list[dict[int, Exact]] = []
        # The working columns that are a single product, with their terms. Only they can take over a later one's part.
        self._single: dict[Product, tuple[int, Term | None]] = {}

    def add(self, raw: Expansion, column: Column | None = None) -> None:
        """Without `column` it is no predictor, but something to regress on them, such as the response."""
        leading, term = ((column.monomial, column.pattern), column.term) if column else (None, None)
        kept: dict[Product, Exact] = {}
        overlap: dict[int, Exact] = defaultdict(int)
        for part, weight in raw.items():
            if self._basis.is_within and part == ((), ()):
                continue
            if part != leading and (earlier := self._as_earlier_columns(*part, term)):
                for at, sign in earlier:
                    overlap[at] += sign * weight
            else:
                kept[part] = weight
        if leading and len(kept) == 1:
            self._single.setdefault(leading, (len(self.expansions), term))
        self.expansions.append(kept)
        self.in_basis.append(self.whole(kept))
        self.overlaps.append(overlap)

    def whole(self, raw: Expansion) -> dict[int, Exact]:
        """Its weights on the columns of the basis, with no overlap taken out."""
        in_basis: dict[int, Exact] = defaultdict(int)
        for part, weight in raw.items():
            for at, sign in self._as_basis_columns(*part):
                in_basis[at] += sign * weight
        return in_basis

    def _as_basis_columns(self, monomial: Monomial, pattern: Pattern) -> Signed:
        """One for each cell that has rows. Under sum-to-zero coding, reference levels count with a minus."""
        grouping = tuple(name for name, _, _ in pattern)
        choices = [[(level, 1)] if minus is None else [(level, 1), (minus, -1)] for _, level, minus in pattern]
        found = []
        for picks in product(*choices):
            at = self._basis.position.get((grouping, tuple(level for level, _ in picks), monomial))
            if at is not None:
                found.append((at, prod(sign for _, sign in picks)))
        return found

    def _as_earlier_columns(self, monomial: Monomial, pattern: Pattern, term: Term | None) -> Signed:
        """Earlier working columns that add up to this product, or none if there are no such."""

        def column(pattern: Pattern) -> Signed:
            at, other = self._single.get((monomial, pattern), (None, None))
            # A search may drop any other term but a margin, so nothing may be left to it.
            may_go = self._coding is Coding.SEARCH and term and other and other != term and not other.is_margin_of(term)
            return [] if at is None or may_go else [(at, 1)]

        def levels_of(factor: str, rest: Pattern, without: str | None = None) -> Signed:
            found: Signed = []
            for level in self._basis.levels[factor]:
                if level != without:
                    if not (one := column(tuple(sorted((*rest, (factor, level, None)))))):
                        return []
                    found += one
            return found

        if found := column(pattern):
            return found
        for factor, reference in self._references.items():
            rest = tuple(pick for pick in pattern if pick[0] != factor)
            # The indicators of all a factor's levels add up to 1.
            if rest == pattern and (found := levels_of(factor, rest)):
                return found
            # So the reference level's is 1 less the others'.
            is_reference = (factor, reference, None) in pattern
            if is_reference and (others := levels_of(factor, rest, reference)) and (whole := column(rest)):
                return whole + [(at, -1) for at, _ in others]
        return []
