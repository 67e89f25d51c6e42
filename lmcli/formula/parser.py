"""Text to expressions, with R's operator precedence. Formulas, conditions and hypotheses share the grammar."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from lmcli import limits
from lmcli.errors import UsageError, quoted
from lmcli.formula.syntax import ALL_FUNCTIONS, BARS, COMPARISONS, Call, Chain, Literal, Name, Node, Text


class Token(NamedTuple):
    kind: str
    text: str
    start: int


_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>[\w.]+)
      | `(?P<name>(?:[^`\\]|\\.)+)`
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<operator>\*\*|[=!<>]=|\|\||&&|[-+*/:^~(),=!<>|&])""",
    re.VERBOSE | re.DOTALL,
)
_PRECEDENCE = (("~",), BARS, ("&", "&&"), COMPARISONS, ("+", "-"), ("*", "/"), (":",))
_FORMULA, _EXPRESSION, _COMPARISON, _SUM = 0, 1, 3, 4
# The functions that take a second argument, with R's name for it.
_SECOND_ARGUMENTS = {"poly": "degree", "ns": "df", "lag": "k"}
_HINTS = {
    "=": "To compare, write ==",
    "%": "To match one of several values, write x in (1, 2)",
    "'": "Close the quotes, or put a name that holds one between two `backticks`",
}


class Parser:
    """Reads expressions from a text. `atoms` are names that may hold any character, unquoted.

    With `knows_pi`, pi is the number inside sin and cos. Elsewhere it more likely means a column, such as inflation."""

    def __init__(
        self, text: str, spell: Callable[[str], str] = str, atoms: Collection[str] = (), knows_pi: bool = False
    ) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise UsageError(
                f"the formula is longer than the limit of {limits.FORMULA_CHARACTERS:,} characters",
                "Write . for all other columns, and take some away with -",
            )
        self._text = text
        self._spell = spell
        self._tokens = self._tokenize(sorted(atoms, key=len, reverse=True))
        self._next = next(self._tokens)
        self._depth = 0
        self._knows_pi = knows_pi
        self._open_calls: list[str] = []

    def accept(self, *operators: str) -> str:
        """Takes the next token if it is one of these operators."""
        if self._next.kind in ("operator", "word") and self._next.text in operators:
            return self._take().text
        return ""

    def expect(self, operator: str, hint: str = "") -> None:
        if not self.accept(operator):
            raise self._error(f"expected {operator!r}", self._next.start, _HINTS.get(self._next.text, hint))

    def finish(self, joining: str = "Join terms with +") -> None:
        if self._next.kind != "end":
            hint = _HINTS.get(self._next.text, f"{joining}, and put a name that holds spaces or signs in `backticks`")
            raise self._error(f"did not expect {quoted(self._next.text)}", self._next.start, hint)

    def formula(self) -> Node:
        """An expression that may hold `~`."""
        return self.expression(_FORMULA)

    def arithmetic(self) -> Node:
        """An expression that ends before any comparison."""
        return self.expression(_SUM)

    def expression(self, level: int = _EXPRESSION) -> Node:
        if level == len(_PRECEDENCE):
            return self._signed()
        first = self.expression(level + 1)
        rest: list[tuple[str, Node]] = []
        while operator := self.accept(*_PRECEDENCE[level]):
            if level == _COMPARISON and rest:
                raise self._error("one comparison follows another", self._next.start, "Join them: 1 < x & x < 5")
            rest.append((operator, self._list() if operator == "in" else self.expression(level + 1)))
        return Chain(first, tuple(rest)) if rest else first

    def _list(self) -> Call:
        self.expect("(", _HINTS["%"])
        values = [self._signed()]
        while self.accept(","):
            values.append(self._signed())
        self.expect(")", _HINTS["%"])
        return Call("", tuple(values))

    def _signed(self) -> Node:
        self._depth += 1
        if self._depth > limits.FORMULA_DEPTH:
            problem = f"nesting is deeper than the limit of {limits.FORMULA_DEPTH}"
            raise self._error(problem, self._next.start, "Take out some brackets")
        if sign := self.accept("-", "+"):
            node = Call("-", (self._signed(),)) if sign == "-" else self._signed()
        elif self.accept("!"):
            node = Call("!", (self.expression(_COMPARISON),))
        else:
            node = self._operand()
            if self.accept("^", "**"):
                node = Chain(node, (("^", self._signed()),))
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        if self.accept("("):
            return self._call("")
        if self._next.kind in ("operator", "end"):
            raise self._error("expected a name or a number", self._next.start, "Add one, or remove the sign")
        token = self._take()
        if token.kind == "number" or token[:2] == ("word", "."):
            return Literal(token.text)
        if token.kind == "text":
            return Text(token.text[1:-1])
        if token.kind == "word" and self.accept("("):
            if token.text not in ALL_FUNCTIONS:
                hint = f"The functions are {', '.join(ALL_FUNCTIONS)}"
                raise self._error(f"unknown function {quoted(token.text)}", token.start, hint)
            return self._call(token.text)
        if token[:2] == ("word", "pi") and self._knows_pi and {"sin", "cos"}.intersection(self._open_calls):
            return Literal(repr(math.pi))
        return Name(self._spell(token.text))

    def _call(self, function: str) -> Call:
        self._open_calls.append(function)
        arguments = [self.expression()]
        self._open_calls.pop()
        if function in ("poly", "ns"):
            self.expect(",", f"Give the {_SECOND_ARGUMENTS[function]}, as in {function}(x, 3)")
        if function in ("poly", "ns") or (function == "lag" and self.accept(",")):
            if self.accept(_SECOND_ARGUMENTS[function]):
                self.expect("=", f"Give a number, as in {function}(x, 3)")
            arguments.append(self.expression())
            if self._next.text == "=":
                problem = f"{function} takes only its {_SECOND_ARGUMENTS[function]}"
                raise self._error(problem, self._next.start, f"Write it like {function}(x, 3)")
        # A model file names one column of a spline so.
        if function == "ns" and self.accept(","):
            arguments.append(self.expression())
        self.expect(")", "Close the bracket. Only poly, ns and lag take a second argument")
        return Call(function, tuple(arguments))

    def _take(self) -> Token:
        token, self._next = self._next, next(self._tokens)
        return token

    def _tokenize(self, atoms: list[str]) -> Iterator[Token]:
        text, at = self._text, 0
        while at < len(text):
            if text[at].isspace():
                at += 1
            elif atom := next((atom for atom in atoms if _stands_at(atom, text, at)), None):
                yield Token("name", atom, at)
                at += len(atom)
            elif match := _TOKEN.match(text, at):
                kind = str(match.lastgroup)
                yield Token(kind, re.sub(r"""\\([\\`"'])""", r"\1", match[kind]), at)
                at = match.end()
            else:
                hint = "Put a name that holds spaces or signs between two `backticks`"
                raise self._error(f"did not expect {text[at]!r}", at, _HINTS.get(text[at].replace('"', "'"), hint))
        while True:
            yield Token("end", "", len(text))

    def _error(self, problem: str, at: int, hint: str) -> UsageError:
        start = max(0, at - 50)
        excerpt = re.sub(r"\s", " ", self._text[start : at + 20])
        return UsageError(f"{problem} here:\n    {excerpt}\n    {' ' * (at - start)}^", hint)


def _stands_at(atom: str, text: str, at: int) -> bool:
    end = at + len(atom)
    return text.startswith(atom, at) and not re.fullmatch(r"[\w.][\w.]", atom[-1:] + text[end : end + 1])


def parse(text: str, spell: Callable[[str], str] = str, knows_pi: bool = False) -> Node:
    parser = Parser(text, spell, knows_pi=knows_pi)
    node = parser.expression()
    parser.finish()
    return node
