"""The sampled rows as a design matrix, for the model's formula or any other in the same variables.

Columns are rows of arrays here: a matrix is (columns, n). Each factor keeps all its levels, the reference last, and the
fit passes over what is aliased. In a wide model only the first terms are refitted, and the others stay as they were.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np

from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.types import Floats, Ints
from lmcli.design.recipe import TermSchema, divisors, schema_of
from lmcli.estimators.solution import Solution
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Call, Name, Node, columns_in
from lmcli.formula.terms import Formula, Term, whole_number

_MOST_COLUMNS = 80
# A factor's name, or numeric columns, each a product of variables.
Part = str | list[tuple[Node, ...]]


class Sample:
    def __init__(self, rows: RowSet, solution: Solution, suspects: Sequence[Node], ordered: bool) -> None:
        """The terms of the first `suspects` among the covariates are the last to be held fixed."""
        design = solution.design
        self.rows, self.formula, self._design = rows, design.formula, design
        self.is_whole, self.has_constant = len(rows) == solution.n, solution.constant is not None
        self.has_neighbours = ordered and self.is_whole
        self._variables = dict(zip(design.schema.recipe.variables, rows.values))
        self._parts = _parts_of(design.schema)
        self._columns: dict[Term, Floats] = {}
        self._is_centred = self.has_constant and self._holds_margins()
        ranks = {name: rank for rank, node in reversed(list(enumerate(suspects))) for name in columns_in(node)}
        terms = sorted(
            self.formula.terms,
            key=lambda term: (self.width(term), min(ranks.get(name, 0) for name in columns_in(*term.parts))),
        )
        widths = np.cumsum([self.width(term) for term in terms])
        self.held = {term for term, width in zip(terms, widths) if width > _MOST_COLUMNS}

    def __len__(self) -> int:
        return len(self.rows)

    def _holds_margins(self) -> bool:
        """Whether centring the variables leaves the model as it is."""
        held: dict[tuple[int, ...], set[frozenset[str]]] = {(): {frozenset()}}
        for column in self._design.columns:
            held.setdefault(column.monomial, set()).add(frozenset(name for name, _, _ in column.pattern))
        return all(
            any(factors <= others for others in held.get(divisor, ()))
            for monomial, groupings in held.items()
            for factors in groupings
            for divisor, _ in divisors(monomial)
        )

    @cached_property
    def factors(self) -> dict[str, Ints]:
        """Each row's level, numbered with the reference last."""
        found = {}
        for name, labels in zip(self._design.schema.recipe.factors, self.rows.labels):
            levels = sorted(self._design.levels[name], key=self._design.references[name].__eq__)
            found[name] = np.array(list(map({level: at for at, level in enumerate(levels)}.__getitem__, labels)))
        return found

    def values(self, node: Node) -> Floats:
        """Of a variable of the model, or of a function of those. It is 0 where undefined, in rows that are left out."""
        if node not in self._variables:
            self._variables[node] = np.nan_to_num(evaluate(node, lambda name: self._variables[Name(name)]))
        return self._variables[node]

    def part(self, node: Node) -> Part:
        if node not in self._parts:
            if isinstance(node, Call) and node.function == "ns":
                inner, df = node.arguments
                basis = _natural_spline(self.values(inner), whole_number(df) or 1)
                columns: dict[Node, Floats] = {
                    Call("ns", (inner, df, Name(str(at)))): each for at, each in enumerate(basis)
                }
                self._variables |= columns
                self._parts[node] = [(column,) for column in columns]
            else:
                alone = Formula(self.formula.response, (Term((node,)),))
                self._parts |= _parts_of(schema_of([alone], lambda _: False))
        return self._parts[node]

    def width(self, term: Term) -> int:
        parts = map(self.part, term.parts)
        return prod(len(self._design.levels[part] if isinstance(part, str) else part) for part in parts)

    def refitted(self, formula: Formula) -> list[Term]:
        return [term for term in formula.terms if term not in self.held]

    def covariates(self, formula: Formula) -> list[Node]:
        parts = (self.part(node) for term in self.refitted(formula) for node in term.parts)
        return list(dict.fromkeys(x for part in parts if not isinstance(part, str) for each in part for x in each))

    def columns(self, term: Term) -> Floats:
        if term not in self._columns:
            self._columns[term] = reduce(crossed, map(self._part_columns, term.parts))
        return self._columns[term]

    def _part_columns(self, node: Node) -> Floats:
        part = self.part(node)
        if isinstance(part, str):
            return np.equal.outer(np.arange(len(self._design.levels[part])), self.factors[part]).astype(float)
        return np.array([reduce(np.multiply, map(self._scaled, variables)) for variables in part])

    def _scaled(self, variable: Node) -> Floats:
        values = self.values(variable)
        values = values - values.mean() if self._is_centred else values
        return values / (np.abs(values).max() or 1)

    def matrix(self, formula: Formula) -> Floats:
        constant = np.ones((int(self.has_constant), len(self)))
        return np.vstack([constant, *map(self.columns, self.refitted(formula))])


def crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])


def _parts_of(schema: TermSchema) -> dict[Node, Part]:
    variables = schema.recipe.variables
    return {
        node: part if isinstance(part, str) else [tuple(variables[at] for at in monomial) for _, monomial in part]
        for term, parts in schema.parts.items()
        for node, part in zip(term.parts, parts)
    }


def _natural_spline(x: Floats, df: int) -> Floats:
    x = (x - x.min()) / np.ptp(x)
    knots = np.quantile(x, np.linspace(0, 1, df + 1))
    d = np.maximum(x - knots[:-1, None], 0) ** 3 / (1 - knots[:-1, None]).clip(1e-9)
    return np.vstack([x, d[:-1] - d[-1]])
