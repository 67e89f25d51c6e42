"""The design matrix of one formula, as exact combinations of the columns that were summed.

There are p raw columns, which users see, and as many working columns, on which the fit is made:

    raw columns = working columns @ (I + overlap)        working columns = basis @ matrix

`overlap` is strictly upper triangular; working_columns.py says how it is chosen. After the p predictors come columns
that are only regressed on them: the response less its offsets, the constant, and any extra ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import fsum

import numpy as np

from lmcli.core.combinations import Combinations, Exact, nearest_double_double
from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Bools, Floats, Ints
from lmcli.design.basis import Basis
from lmcli.design.coding import Coding, Column, columns_of, reference_levels
from lmcli.design.recipe import TermSchema
from lmcli.design.working_columns import Expansion, WorkingColumns, expand
from lmcli.formula.syntax import Node, columns_in
from lmcli.formula.terms import Formula, Term


class Design:
    def __init__(
        self,
        formula: Formula,
        schema: TermSchema,
        basis: Basis,
        references: Mapping[str, str],
        coding: Coding = Coding.TREATMENT,
        extra: Sequence[Expansion] = (),
        reference_last: frozenset[Term] = frozenset(),
    ) -> None:
        """In the terms of `reference_last`, the reference level's columns come after the others'."""
        self.formula, self.schema, self.basis, self.reference_last = formula, schema, basis, reference_last
        self.levels = {name: basis.levels[name] for term in formula.terms for name in schema.factors_of(term)}
        self.references = reference_levels(self.levels, references)
        self.columns = columns_of(formula, schema, self.levels, self.references, coding)
        if reference_last:
            order = {term: at for at, term in enumerate((None, *formula.terms))}
            self.columns.sort(
                key=lambda each: (order[each.term], each.term in reference_last and bool(self._at_reference(each)))
            )
        self.names = [column.name for column in self.columns]
        self.response_column, self.constant_column = len(self), len(self) + 1
        self.extra_columns = len(self) + 2 + np.arange(len(extra))

        self._working = WorkingColumns(basis, self.references, coding)
        for column in self.columns:
            self._working.add(expand(basis, [(1, column.monomial)], column.pattern), column)
        for other in (self.difference([formula.response], formula.offsets), expand(basis, [(1, ())]), *extra):
            self._working.add(other)
        self.expansions = self._working.expansions
        self.matrix = Combinations(self._working.in_basis, len(basis))
        # Each group of --by asks for the same ones.
        self._overlaps: dict[tuple[int, ...], Combinations] = {}

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def occupied(self) -> int:
        """How many columns there are, leaving out those of empty cells."""
        return sum(map(bool, self._working.in_basis[: len(self)]))

    def response_in(self, values: Floats) -> Floats:
        """`values` has a row for each variable."""
        return values[self.schema.position_of(self.formula.response)]

    def offset_in(self, values: Floats) -> Floats:
        return values[list(map(self.schema.position_of, self.formula.offsets))].sum(axis=0)

    def difference(self, added: Sequence[Node], subtracted: Sequence[Node]) -> Expansion:
        signed = [(sign, node) for sign, nodes in ((1, added), (-1, subtracted)) for node in nodes]
        return expand(self.basis, [(sign, (self.schema.position_of(node),)) for sign, node in signed])

    def with_extra(self, extra: Sequence[Expansion]) -> Design:
        """Under treatment coding."""
        return Design(
            self.formula, self.schema, self.basis, self.references, extra=extra, reference_last=self.reference_last
        )

    def in_basis(self, raw: Sequence[Expansion]) -> Combinations:
        return Combinations(list(map(self._working.whole, raw)), len(self.basis))

    @property
    def raw_in_basis(self) -> Combinations:
        return self.in_basis([expand(self.basis, [(1, column.monomial)], column.pattern) for column in self.columns])

    @cached_property
    def columns_by_term(self) -> dict[Term, Ints]:
        found: dict[Term | None, list[int]] = defaultdict(list)
        for at, column in enumerate(self.columns):
            found[column.term].append(at)
        return {term: np.array(found[term], dtype=int) for term in self.formula.terms}

    def _at_reference(self, column: Column) -> list[str]:
        return [factor for factor, level, _ in column.pattern if level == self.references[factor]]

    def reference_columns(self, term: Term) -> Ints:
        """Those of the reference level, if just one of the term's factors has all its levels."""
        own = self.columns_by_term[term]
        factors = [self._at_reference(self.columns[at]) for at in own]
        return own[np.flatnonzero(list(map(len, factors)))] if len(set().union(*factors)) == 1 else own[:0]

    def reference_of(self, term: Term) -> str | None:
        """The level that the term's coefficients are set against, if its one factor has lost one."""
        if term in self.reference_last:
            return self.references[self._at_reference(self.columns[self.reference_columns(term)[0]])[0]]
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

    def overlap(self, columns: Ints | list[int]) -> Combinations:
        """(p, columns): what must be added to these working columns to make them raw again."""
        if (key := tuple(columns)) not in self._overlaps:
            self._overlaps[key] = Combinations([self._working.overlaps[at] for at in columns], len(self))
        return self._overlaps[key]

    @property
    def overlap_between_terms(self) -> Combinations:
        """(p, p): with this added, each term's working columns span what its raw ones do, but for the intercept."""
        terms = [column.term for column in self.columns]
        between = [
            {at: weight for at, weight in overlap.items() if terms[at] not in (None, term)}
            for term, overlap in zip(terms, self._working.overlaps)
        ]
        return Combinations(between, len(self))

    def drops_alike(self, dropped: Bools) -> bool:
        """Whether dropping these working columns leaves the same model as dropping these raw ones.

        In 1 + t + t² that holds for t², but not for t: u² is not t²."""
        return all(dropped[later[later < len(self)]].all() for at, (later, _) in self._inverse.items() if dropped[at])

    def to_raw(self, working: Floats) -> Floats:
        """From combinations of the working columns, each in a column, to the same combinations of the raw ones.

        Rows after the first p, such as the response's, are used and not returned."""
        raw = working[: len(self)].copy()
        for row, (later, weights) in self._inverse.items():
            raw[row] += weights.high @ working[later]
        return raw

    def to_raw_exactly(self, working: DoubleDouble) -> Floats:
        """The same with a single rounding."""
        raw = working.high[: len(self)].copy()
        for row, (later, weights) in self._inverse.items() if raw.size else ():
            parts = working[later] * weights[:, None]
            terms = np.vstack([parts.high, parts.low.sum(axis=0), working.high[row], working.low[row]])
            raw[row] = list(map(fsum, terms.T.tolist()))
        return raw

    @cached_property
    def _inverse(self) -> dict[int, tuple[Ints, DoubleDouble]]:
        """(I + overlap)⁻¹ as far as the response: each row's entries off the diagonal, as places and values."""
        columns: list[dict[int, Exact]] = []
        rows: dict[int, dict[int, Exact]] = defaultdict(dict)
        for at, overlap in enumerate(self._working.overlaps[: self.response_column + 1]):
            column: dict[int, Exact] = defaultdict(int)
            for earlier, weight in overlap.items():
                column[earlier] -= weight
                for row, entry in columns[earlier].items():
                    column[row] -= weight * entry
            columns.append(column)
            for row, entry in column.items():
                rows[row][at] = entry
        return {row: (np.array(list(each)), nearest_double_double(each.values())) for row, each in rows.items()}
