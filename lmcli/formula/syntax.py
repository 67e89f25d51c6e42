"""The grammar that formulas and hypotheses share, with R's operator precedence."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lmcli import limits
from lmcli.errors import UsageError, quoted

FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
SPECIALS = ("I", "factor", "C", "offset", "poly")
PLAIN_NAME = re.compile(r"(?!\.?\d|\.$)[\w.]+")


@dataclass(frozen=True)
class Name:
    text: str

    def __str__(self) -> str:
        if PLAIN_NAME.fullmatch(self.text):
            return self.text
        return "`" + self.text.replace("\\", "\\\\").replace("`", "\\`") + "`"


@dataclass(frozen=True)
class Literal:
    """A number, or the dot that stands for all other columns."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Call:
    """A function call. Brackets are the function "", and negation is "-"."""

    function: str
    arguments: tuple[Node, ...]

    def __str__(self) -> str:
        inside = ", ".join(map(str, self.arguments))
        return f"-{inside}" if self.function == "-" else f"{self.function}({inside})"


@dataclass(frozen=True)
class Chain:
    """Operands of one precedence. It is flat, so a sum of a thousand terms is not a thousand deep."""

    first: Node
    rest: tuple[tuple[str, Node], ...]

    def __str__(self) -> str:
        return str(self.first) + "".join(
            f" {operator} {node}" if operator in "+-*" else f"{operator}{node}" for operator, node in self.rest
        )


Node = Name | Literal | Call | Chain
DOT = Literal(".")


def label(node: Node) -> str:
    """How tables name an expression: a bare column needs no backticks there."""
    return node.text if isinstance(node, Name) else str(node)


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)
    elif isinstance(node, Chain):
        yield from walk(node.first)
        for _, operand in node.rest:
            yield from walk(operand)


def columns_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.text for node in nodes for part in walk(node) if isinstance(part, Name)))


class Token(NamedTuple):
    kind: str
    text: str
    start: int


_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>[\w.]+)
      | `(?P<name>(?:[^`\\]|\\.)+)`
      | (?P<operator>\*\*|==|[-+*/:^~(),=])""",
    re.VERBOSE | re.DOTALL,
)
_PRECEDENCE = (("+", "-"), ("*", "/"), (":",))


class Parser:
    """Reads expressions from a text. `atoms` are names that may hold any character, unquoted."""

    def __init__(self, text: str, spell: Callable[[str], str] = str, atoms: Collection[str] = ()) -> None:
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

    def accept(self, *operators: str) -> str:
        """Takes the next token if it is one of these operators."""
        if self._next.kind == "operator" and self._next.text in operators:
            return self._take().text
        return ""

    def expect(self, operator: str, hint: str = "") -> None:
        if not self.accept(operator):
            raise self._error(f"expected {operator!r}", self._next.start, hint)

    def finish(self) -> None:
        if self._next.kind != "end":
            hint = "Join terms with +, and put a name that holds spaces or signs in `backticks`"
            raise self._error(f"did not expect {quoted(self._next.text)}", self._next.start, hint)

    def expression(self, level: int = 0) -> Node:
        if level == len(_PRECEDENCE):
            return self._signed()
        first, rest = self.expression(level + 1), []
        while operator := self.accept(*_PRECEDENCE[level]):
            rest.append((operator, self.expression(level + 1)))
        return Chain(first, tuple(rest)) if rest else first

    def _signed(self) -> Node:
        self._depth += 1
        if self._depth > limits.FORMULA_DEPTH:
            problem = f"nesting is deeper than the limit of {limits.FORMULA_DEPTH}"
            raise self._error(problem, self._next.start, "Take out some brackets")
        if sign := self.accept("-", "+"):
            node = Call("-", (self._signed(),)) if sign == "-" else self._signed()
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
        if token.kind == "word" and self.accept("("):
            if token.text not in FUNCTIONS + SPECIALS:
                hint = f"The functions are {', '.join(FUNCTIONS + SPECIALS)}"
                raise self._error(f"unknown function {quoted(token.text)}", token.start, hint)
            return self._call(token.text)
        return Name(self._spell(token.text))

    def _call(self, function: str) -> Call:
        arguments = [self.expression()]
        if function == "poly":
            self.expect(",", "Give the degree, as in poly(x, 2)")
            arguments.append(self.expression())
        self.expect(")", "Close the bracket. Only poly takes a second argument")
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
                yield Token(kind, re.sub(r"\\([\\`])", r"\1", match[kind]), at)
                at = match.end()
            else:
                hint = "Put a name that holds spaces or signs between two `backticks`"
                raise self._error(f"did not expect {text[at]!r}", at, hint)
        while True:
            yield Token("end", "", len(text))

    def _error(self, problem: str, at: int, hint: str) -> UsageError:
        start = max(0, at - 50)
        excerpt = re.sub(r"\s", " ", self._text[start : at + 20])
        return UsageError(f"{problem} here:\n    {excerpt}\n    {' ' * (at - start)}^", hint)


def _stands_at(atom: str, text: str, at: int) -> bool:
    end = at + len(atom)
    return text.startswith(atom, at) and not re.fullmatch(r"[\w.][\w.]", atom[-1:] + text[end : end + 1])


def parse(text: str, spell: Callable[[str], str] = str) -> Node:
    parser = Parser(text, spell)
    node = parser.expression()
    parser.finish()
    return node
