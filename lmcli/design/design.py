"""A model's columns as exact combinations of the basis.

A raw column such as t^2 = (u + c)^2 sheds the parts that earlier columns span, here 2cu + c^2. The
working columns that remain span what the raw ones do, in the same order, and are well conditioned.
The fit is made on them and carried back exactly.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import comb, fsum, prod

import numpy as np

from lmcli.core.combinations import Combinations, Exact, nearest_double_double
from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Bools, Floats, Ints
from lmcli.design.basis import Basis
from lmcli.design.coding import Coding, Column, Pattern, columns_of, reference_levels
from lmcli.design.recipe import Monomial, TermSchema, divisors
from lmcli.formula.syntax import Node, columns_in
from lmcli.formula.terms import Formula, Term

# A combination of centred monomials, each within a pattern of levels.
Centred = Mapping[tuple[Monomial, Pattern], Exact]


class Design:
    """After the model's columns come some that are only projected: the target, the constant, the probes."""

    def __init__(
        self,
        formula: Formula,
        schema: TermSchema,
        basis: Basis,
        references: Mapping[str, str],
        coding: Coding = Coding.TREATMENT,
        probes: Sequence[Centred] = (),
    ) -> None:
        self.formula, self.schema, self.basis, self._coding = formula, schema, basis, coding
        self.levels = {name: basis.levels[name] for term in formula.terms for name in schema.factors_of(term)}
        self.references = reference_levels(self.levels, references)
        self.columns = columns_of(formula, schema, self.levels, self.references, coding)
        self.names = [column.name for column in self.columns]
        self._centres = [Fraction(centre) for centre in basis.centring.centres[:, 0].tolist()]
        # The working columns that are one centred monomial in one pattern, and nothing more.
        self._pure: dict[tuple[Monomial, Pattern], int] = {}
        self.working: list[Centred] = []
        self._in_basis: list[dict[int, Exact]] = []
        self._shed: list[dict[int, Exact]] = []
        for column in self.columns:
            self._add(self._centred([(1, column.monomial)], column.pattern), column)
        for probe in (self.difference([formula.response], formula.offsets), self._centred([(1, ())]), *probes):
            self._add(probe)
        self.matrix = Combinations(self._in_basis, len(basis))
        self.shed = Combinations(self._shed[len(self.columns) :], len(self.columns))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def occupied(self) -> int:
        """How many columns there are, leaving out those of empty cells."""
        return sum(map(bool, self._in_basis[: len(self)]))

    def difference(self, added: Sequence[Node], subtracted: Sequence[Node]) -> Centred:
        signed = [(sign, node) for sign, nodes in ((1, added), (-1, subtracted)) for node in nodes]
        return self._centred([(sign, (self.schema.position_of(node),)) for sign, node in signed])

    @cached_property
    def columns_by_term(self) -> dict[Term, Ints]:
        found: dict[Term | None, list[int]] = defaultdict(list)
        for at, column in enumerate(self.columns):
            found[column.term].append(at)
        return {term: np.array(found[term], dtype=int) for term in self.formula.terms}

    def reference_of(self, term: Term) -> str | None:
        """The level that a lone factor's coefficients are set against, if it has lost one."""
        factors = self.schema.factors_of(term)
        if factors and len(term.parts) == 1 and len(self.columns_by_term[term]) < len(self.levels[factors[0]]):
            return self.references[factors[0]]
        return None

    def sources(self, column: int) -> frozenset[str]:
        """The columns of the data that a model column is made from."""
        term = self.columns[column].term
        return frozenset(columns_in(*term.parts) if term else ())

    @cached_property
    def is_numeric(self) -> Bools:
        return np.array([bool(column.monomial) for column in self.columns], dtype=bool)

    @property
    def shed_across_terms(self) -> Combinations:
        """With these added back, each term's columns span what its raw ones do, but for the intercept."""
        terms = [column.term for column in self.columns]
        sheds = [
            {at: weight for at, weight in shed.items() if terms[at] not in (None, term)}
            for term, shed in zip(terms, self._shed)
        ]
        return Combinations(sheds, len(self))

    def is_closed(self, dropped: Bools) -> bool:
        """Whether the working columns that stay have shed nothing into those dropped."""
        return all(dropped[at[at < len(self)]].all() for row, (at, _) in self._to_raw.items() if dropped[row])

    def in_raw_terms(self, working: Floats) -> Floats:
        """Turns coefficients of the working columns, in rows, into those of the raw columns.

        The rows for the columns that are only projected come with them, and are left behind."""
        raw = working[: len(self)].copy()
        for row, (columns, weights) in self._to_raw.items():
            raw[row] += weights.high @ working[columns]
        return raw

    def in_raw_terms_exactly(self, working: DoubleDouble) -> Floats:
        """The same with a single rounding."""
        raw = working.high[: len(self)].copy()
        for row, (columns, weights) in self._to_raw.items() if raw.size else ():
            parts = working[columns] * weights[:, None]
            terms = np.vstack([parts.high, parts.low.sum(axis=0), working.high[row], working.low[row]])
            raw[row] = list(map(fsum, terms.T.tolist()))
        return raw

    @cached_property
    def _to_raw(self) -> dict[int, tuple[Ints, DoubleDouble]]:
        """For a raw column: the later working columns, and the target, that hold some of it, and how much."""
        columns: list[dict[int, Exact]] = []
        rows: dict[int, dict[int, Exact]] = defaultdict(dict)
        for at, shed in enumerate(self._shed[: len(self) + 1]):
            column: dict[int, Exact] = defaultdict(int)
            for earlier, weight in shed.items():
                column[earlier] -= weight
                for row, share in columns[earlier].items():
                    column[row] -= weight * share
            columns.append(column)
            for row, weight in column.items():
                rows[row][at] = weight
        return {row: (np.array(list(held)), nearest_double_double(held.values())) for row, held in rows.items()}

    def _add(self, centred: Centred, column: Column | None = None) -> None:
        in_basis: dict[int, Exact] = defaultdict(int)
        shed: dict[int, Exact] = defaultdict(int)
        own, working = column and (column.monomial, column.pattern), {}
        for key, weight in centred.items():
            if key != own and (through := self._spanned(*key, column.term if column else None)):
                for earlier, sign in through:
                    shed[earlier] += sign * weight
            else:
                working[key] = weight
                for row, sign in self._places(*key):
                    in_basis[row] += sign * weight
        if own and len(working) == 1:
            self._pure.setdefault(own, len(self.working))
        self.working.append(working)
        self._in_basis.append(in_basis)
        self._shed.append(shed)

    def _centred(self, raw: Sequence[tuple[int, Monomial]], pattern: Pattern = ()) -> Centred:
        centred: dict[tuple[Monomial, Pattern], Exact] = defaultdict(int)
        for sign, monomial in raw:
            for divisor, weight in self._expanded(monomial):
                centred[divisor, pattern] += sign * weight
        return {key: weight for key, weight in centred.items() if weight}

    def _expanded(self, monomial: Monomial) -> list[tuple[Monomial, Exact]]:
        """A product of raw variables as a sum of products of centred ones, the highest first."""
        powers = Counter(monomial)
        terms: list[tuple[Monomial, Exact]] = []
        for divisor, quotient in divisors(monomial):
            ways = prod(comb(power, divisor.count(number)) for number, power in powers.items())
            terms.insert(0, (divisor, ways * prod(self._centres[number] for number in quotient)))
        pilot = self.basis.centring.pilot
        if pilot is not None and monomial == (len(self._centres) - 1,):
            terms += zip(self.basis.recipe.monomials, map(Fraction, pilot.tolist()))
        return terms

    def _places(self, monomial: Monomial, pattern: Pattern) -> list[tuple[int, int]]:
        grouping, found = tuple(name for name, _, _ in pattern), []
        for picks in product(
            *([(level, 1)] + [(against, -1)] * (against is not None) for _, level, against in pattern)
        ):
            row = self.basis.position.get((grouping, tuple(str(level) for level, _ in picks), monomial))
            if row is not None:
                found.append((row, prod(sign for _, sign in picks)))
        return found

    def _spanned(self, monomial: Monomial, pattern: Pattern, term: Term | None) -> list[tuple[int, int]]:
        """Earlier working columns that add up to this one, with their signs, if there are such."""

        def direct(pattern: Pattern) -> list[tuple[int, int]]:
            at = self._pure.get((monomial, pattern))
            if at is None:
                return []
            other = self.columns[at].term
            may_leave = (
                self._coding is Coding.SEARCH and term and other and other != term and not other.is_margin_of(term)
            )
            return [] if may_leave else [(at, 1)]

        def across(name: str, rest: Pattern, skipped: str | None) -> list[tuple[int, int]]:
            found = []
            for level in self.levels[name]:
                if level != skipped:
                    if not (one := direct(tuple(sorted((*rest, (name, level, None)))))):
                        return []
                    found += one
            return found

        if found := direct(pattern):
            return found
        picked = {name: (level, against) for name, level, against in pattern}
        for name in self.levels:
            rest = tuple(pick for pick in pattern if pick[0] != name)
            if name not in picked and (found := across(name, rest, None)):
                return found
            # The reference level's indicator is the whole less the other levels'.
            is_reference = picked.get(name) == (self.references[name], None)
            if is_reference and (others := across(name, rest, self.references[name])) and (whole := direct(rest)):
                return whole + [(at, -1) for at, _ in others]
        return []
