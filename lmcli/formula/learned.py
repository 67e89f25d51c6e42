"""center, scale and ns, whose constants are learned from the rows used: a mean, a mean and an SD, and knots."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import field

from lmcli import limits
from lmcli.core.splines import natural_pieces, spline_values
from lmcli.core.types import Floats, Ints
from lmcli.formula.arithmetic import Transform
from lmcli.formula.checks import whole_number
from lmcli.formula.syntax import LEARNED, Call, Chain, Literal, Node, calls_in
from lmcli.frozen import Frozen


def spline_columns(spline: Call) -> list[Node]:
    """The variables of ns(x, df): ns(x, df, 1) and so on."""
    df = whole_number(spline.arguments[1], limits.SPLINE_DF) or 0
    return [Call("ns", (*spline.arguments, Literal(str(column + 1)))) for column in range(df)]


def learners_in(*nodes: Node) -> list[Call]:
    return list(dict.fromkeys(map(_learner, calls_in(LEARNED, *nodes))))


def _learner(call: Call) -> Call:
    """The columns of a spline share their knots."""
    return Call(call.function, call.arguments[:2])


def _bracketed(left: Node, operator: str, number: float) -> Node:
    left = Call("", (left,)) if isinstance(left, Chain) else left
    return Call("", (Chain(left, ((operator, Literal(f"{number:.10g}")),)),))


class Learned(Frozen):
    # For each call, by its text: (groups, constants).
    constants: Mapping[str, Floats] = field(default_factory=dict)

    def of_group(self, group: int) -> Learned:
        return Learned({call: values[[group]] for call, values in self.constants.items()})

    def transform(self, group: Ints | int = 0) -> Transform:
        """For one set of rows, given the group of each."""
        splines: dict[str, Floats] = {}

        def transformed(call: Call, values: Floats) -> Floats:
            constants = self.constants[text := str(_learner(call))]
            if call.function == "ns":
                if text not in splines:
                    splines[text] = spline_values(values, constants, self._pieces[text], group)
                return splines[text][int(str(call.arguments[2])) - 1]
            centred = values - constants[group, 0]
            return centred / constants[group, 1] if call.function == "scale" else centred

        return transformed

    def written_out(self, node: Node) -> Node:
        """With the first group's numbers in place of center and scale: (x - 10)/2."""
        match node:
            case Call("center" | "scale", (inner,)):
                mean, *sd = self.constants[str(node)][0]
                centred = _bracketed(self.written_out(inner), "+" if mean < 0 else "-", abs(mean))
                return _bracketed(centred, "/", sd[0]) if node.function == "scale" else centred
            case Call(function, arguments):
                return Call(function, tuple(map(self.written_out, arguments)))
            case Chain(first, rest):
                return Chain(self.written_out(first), tuple((sign, self.written_out(each)) for sign, each in rest))
        return node

    @cached_property
    def _pieces(self) -> dict[str, Floats]:
        splines = (text for text in self.constants if text.startswith("ns("))
        return {text: np.array(list(map(natural_pieces, self.constants[text]))) for text in splines}
