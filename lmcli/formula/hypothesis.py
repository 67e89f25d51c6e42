"""Linear hypotheses about coefficients, such as `a - 2*b = 0, g[b] = 1`."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from lmcli import limits
from lmcli.core.types import Floats
from lmcli.errors import DataError, UsageError, listed, quoted
from lmcli.formula.parser import Parser
from lmcli.formula.syntax import Call, Chain, Literal, Name, Node
from lmcli.frozen import Frozen


class Hypothesis(Frozen):
    """weights @ coefficients = values, one row for each restriction."""

    text: str
    # Of the coefficients that it involves: one for each column of the weights.
    names: list[str]
    weights: Floats
    values: Floats


def parse_hypothesis(text: str, names: Sequence[str]) -> Hypothesis:
    # `I(a+b)` is as good a spelling as the table's `I(a + b)`.
    positions = {name.replace(" ", ""): index for index, name in enumerate(names)}
    positions |= {name: index for index, name in enumerate(names)}
    form = _LinearForm(text, names, positions)
    try:
        parser = Parser(text, atoms=[name for name in positions if name and not _is_number(name)])
        rows = [form.restriction(parser)]
        while parser.accept(","):
            rows.append(form.restriction(parser))
        parser.finish()
    except UsageError as error:
        hint = f"Write it like 'a - 2*b = 0'. The coefficients are {listed(names, 12)}"
        raise UsageError(f"--test: {error.message}", hint) from None
    matrix = np.array(rows)
    involved = np.flatnonzero(matrix[:, :-1].any(axis=0))
    return Hypothesis(text, [names[at] for at in involved.tolist()], matrix[:, involved], -matrix[:, -1])


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdigit()


class _LinearForm(Frozen):
    """Evaluates an expression to one weight for each coefficient, then a constant."""

    text: str
    names: Sequence[str]
    positions: dict[str, int]

    def restriction(self, parser: Parser) -> Floats:
        with np.errstate(all="ignore"):
            row = self._of(parser.arithmetic())
            if parser.accept("=", "=="):
                row = row - self._of(parser.arithmetic())
            is_finite = (np.abs(row) / np.abs(row[:-1]).max(initial=0) < limits.MAGNITUDE).all()
        if not is_finite:
            raise UsageError(f"{quoted(self.text)} does not restrict a coefficient to a finite value")
        return row

    def _of(self, node: Node) -> Floats:
        form = np.zeros(len(self.names) + 1)
        match node:
            case Name(text):
                form[self._position(text)] = 1
            case Literal(text) if text != ".":
                form[-1] = float(text)
            case Call("" | "-" as sign, (inner,)):
                form = -self._of(inner) if sign else self._of(inner)
            case Chain(first, rest):
                form = self._of(first)
                for operator, operand in rest:
                    form = self._combined(form, operator, self._of(operand))
            case _:
                raise UsageError(f"{node} is not a coefficient")
        return form

    def _combined(self, left: Floats, operator: str, right: Floats) -> Floats:
        if operator in "+-":
            return left + right if operator == "+" else left - right
        if operator in "*/" and not right[:-1].any():
            return left * right[-1] if operator == "*" else left / right[-1]
        if operator == "*" and not left[:-1].any():
            return left[-1] * right
        raise UsageError(f"{quoted(self.text)} is not linear in the coefficients")

    def _position(self, name: str) -> int:
        if name in self.positions:
            return self.positions[name]
        near = [known for known in self.names if known.startswith(name + "[")]
        near = near or get_close_matches(name, self.names) or list(self.names)
        raise DataError(f"--test: the model has no coefficient {quoted(name)}", f"Choose from {listed(near)}")
