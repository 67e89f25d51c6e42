"""The sampled rows as a design matrix, for the model's formula or any other in the same variables.

Columns are rows of arrays here: a matrix is (columns, n). Each factor keeps all its levels, the reference last, and the
fit passes over what is aliased. In a wide model only the first terms are refitted, and the others stay as they were.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np

from lmcli.analysis.diagnose.curvature import spline_argument
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.splines import natural_pieces, quantile_knots, spline_values
from lmcli.core.types import Floats, Ints
from lmcli.design.recipe import TermSchema, divisors, schema_of
from lmcli.estimators.solution import Solution
from lmcli.formula.arithmetic import operate
from lmcli.formula.inputs import operands
from lmcli.formula.learned import spline_columns
from lmcli.formula.syntax import Call, Chain, Literal, Node, columns_in
from lmcli.formula.terms import Formula, Term

_MOST_COLUMNS = 80
# A factor's name, or numeric columns, each a product of variables.
Part = str | list[tuple[Node, ...]]


class Sample:
    def __init__(
        self,
        rows: RowSet,
        solution: Solution,
        inputs: Iterable[Node],
        suspects: Sequence[Node],
        ordered: bool,
        periods: Floats | None,
    ) -> None:
        """The terms of the first `suspects` among the covariates are the last to be held fixed.

        Rows whose `periods` differ by 1 are neighbours. Without those, each row follows the one before."""
        design = solution.design
        self.rows, self.formula, self._design = rows, design.formula, design
        self.is_whole, self.has_constant = (
            len(rows) == solution.n,
            solution.constant is not None or bool(self.formula.absorbed),
        )
        self.has_neighbours, self.periods = ordered and self.is_whole, periods
        self._known = dict(zip([*inputs, *design.schema.recipe.variables], [*rows.numbers, *rows.values]))
        self._estimates = np.nan_to_num(solution.estimates)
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
        # A sample splits levels, so there their effects are held fixed too.
        self.has_levels = bool(self.formula.random or self.formula.absorbed)
        self.refits_levels = self.is_whole and not self.held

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
            levels = sorted(
                self._design.basis.levels[name], key=lambda level: level == self._design.references.get(name)
            )
            found[name] = np.array(list(map({level: at for at, level in enumerate(levels)}.__getitem__, labels)))
        return found

    @property
    def fitted_by_terms(self) -> Floats:
        """What the intercept and the terms that are refitted add to the model's fitted values."""
        labels, total = dict(zip(self._design.schema.recipe.factors, self.rows.labels)), np.zeros(len(self))
        for column, estimate in zip(self._design.columns, self._estimates):
            if column.term not in self.held:
                in_cell = [labels[name] == level for name, level, _ in column.pattern]
                total += estimate * np.prod([*self.rows.values[list(column.monomial)], *in_cell], axis=0)
        return total

    def values(self, node: Node) -> Floats:
        """Of any expression in the model's inputs. It is 0 where undefined, in rows that are left out."""
        if node not in self._known:
            if spline_argument(node) == node:
                self._known[node] = np.nan_to_num(operate(node, list(map(self.values, operands(node)))))
            else:
                assert isinstance(node, Call)
                x, columns = self.values(spline_argument(node)), spline_columns(Call("ns", node.arguments[:2]))
                knots = quantile_knots(x.copy(), len(columns))
                self._known |= zip(columns, spline_values(x, knots[None], natural_pieces(knots)[None], 0))
        return self._known[node]

    def part(self, node: Node) -> Part:
        if node not in self._parts and isinstance(node, Call) and node.function == "factor":
            (x,) = node.arguments
            levels = np.unique(self.values(x))[1:].tolist()
            self._parts[node] = [(Chain(x, (("==", Literal(repr(level))),)),) for level in levels]
        elif node not in self._parts:
            self._parts |= _parts_of(schema_of([Formula(self.formula.response, (Term((node,)),))], lambda _: False))
        return self._parts[node]

    def factor_part(self, name: str) -> Node:
        """The factor as the formula writes it."""
        return next(node for node, part in self._parts.items() if part == name)

    def width(self, term: Term) -> int:
        parts = map(self.part, term.parts)
        return prod(len(self._design.basis.levels[part] if isinstance(part, str) else part) for part in parts)

    def refitted(self, formula: Formula) -> list[Term]:
        return [term for term in formula.terms if term not in self.held]

    def covariates(self, formula: Formula) -> list[Node]:
        return list(dict.fromkeys(map(spline_argument, self.variables(formula))))

    def variables(self, formula: Formula) -> list[Node]:
        parts = (self.part(node) for term in self.refitted(formula) for node in term.parts)
        return list(dict.fromkeys(x for part in parts if not isinstance(part, str) for each in part for x in each))

    def columns(self, term: Term) -> Floats:
        if term not in self._columns:
            self._columns[term] = reduce(crossed, map(self._part_columns, term.parts))
        return self._columns[term]

    def _part_columns(self, node: Node) -> Floats:
        part = self.part(node)
        if isinstance(part, str):
            return np.equal.outer(np.arange(len(self._design.basis.levels[part])), self.factors[part]).astype(float)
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
