"""From a model as typed to formulas whose names are columns of the data."""

import re
import shlex

from msgspec.structs import replace

from lmcli import limits
from lmcli.data.dataset import Dataset
from lmcli.design.recipe import factor_named
from lmcli.errors import DataError, LmcliError, UsageError, quoted
from lmcli.formula.checks import check_arithmetic, check_row_by_row, is_condition
from lmcli.formula.compatibility import check_compatible
from lmcli.formula.error_terms import FITTED, ErrorTerms
from lmcli.formula.inputs import operands
from lmcli.formula.panel_parts import PanelParts, groupings_of
from lmcli.formula.parser import Parser, parse
from lmcli.formula.random_terms import split_random
from lmcli.formula.spec import ModelSpec, ModelText, Roles
from lmcli.formula.syntax import (
    DOT,
    PLAIN_NAME,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Text,
    columns_in,
    label,
    operator_of,
    split_outside,
    walk,
)
from lmcli.formula.terms import Formula, Term, expand


def bind(spec: ModelSpec, data: Dataset) -> tuple[list[Formula], Roles]:
    sides = [_sides(model, data) for model in spec.models]
    roles = _spelled(spec.roles, data)
    intercepts = [("+", Call("", (Chain(Literal("1"), (("|", expression_of(text, data)),)),))) for text in spec.random]
    options = PanelParts(
        terms_node(spec.absorb, data) if spec.absorb else None, _iv(spec.iv, data) if spec.iv is not None else None
    )
    formulas = []
    for response, right in sides:
        right, parts = PanelParts.split(right)
        right, parts = Chain(right, tuple(intercepts)) if intercepts else right, parts.joined(options)
        formulas.append(parts.added_to(_formula(response, right, spec.intercept, roles, parts.columns, data)))
    if spec.variance or spec.correlation:
        variance = expression_of(spec.variance, data) if spec.variance and spec.variance != FITTED else None
        errors = ErrorTerms.of(formulas[0].response, variance, spec.variance == FITTED, spec.correlation, roles.time)
        formulas = [replace(formula, errors=errors) for formula in formulas]
    check_compatible(spec, formulas)
    return [_with_terms(formula, kept_terms(formula, spec.keep, data)) for formula in formulas], roles


def kept_terms(formula: Formula, texts: tuple[str, ...], data: Dataset) -> list[Term]:
    """Those of --keep, each as the formula writes it if it is there."""
    known, kept = {frozenset(term.parts): term for term in formula.terms}, []
    for text in texts:
        alone = expand(formula.response, terms_node((text,), data), list)
        if offsets := [offset for offset in alone.offsets if offset not in formula.offsets]:
            raise UsageError(
                f"--keep: offset({offsets[0]}) is not in the model",
                "Move it to -x or the formula. Every candidate model holds the offsets given there",
            )
        if not (alone.terms or alone.offsets or (text == "1" and formula.intercept)) or not alone.intercept:
            raise UsageError(f"--keep: {quoted(text)} is not a term to keep", "Name terms, as in --keep a a:b")
        kept += [known.setdefault(frozenset(term.parts), term) for term in alone.terms]
    return kept


def _with_terms(formula: Formula, more: list[Term]) -> Formula:
    if not more:
        return formula
    terms = sorted(dict.fromkeys([*formula.terms, *more]), key=lambda term: len(term.parts))
    return replace(formula, terms=tuple(terms))


def terms_node(texts: tuple[str, ...], data: Dataset) -> Node:
    """The sum of terms given one by one, as with -x."""
    pieces = [piece for text in texts for piece in ([text] if text in data.header else _comma_separated(text))]
    rest = []
    for piece in pieces:
        removes = piece.startswith("-") and piece not in data.header
        rest.append(("-", expression_of(piece[1:], data)) if removes else ("+", expression_of(piece, data)))
    return Chain(Literal("1"), tuple(rest)) if rest else DOT


def _sides(model: ModelText, data: Dataset) -> tuple[Node, Node]:
    if model.formula is None:
        return expression_of(model.response or "", data), terms_node(model.terms, data)
    return _split(model.formula, "A formula reads: response ~ terms", data)


def _iv(text: str, data: Dataset) -> tuple[Node, Node]:
    return _split(text, "--iv reads: instrumented terms ~ instruments", data)


def _split(formula: str, hint: str, data: Dataset) -> tuple[Node, Node]:
    # A fault of syntax is reported before any unknown name.
    for spell in (str, data.spell):
        parser = Parser(formula, spell, knows_pi="pi" not in data.header)
        response = parser.expression()
        parser.expect("~", hint)
        right = parser.formula()
        parser.finish()
        _check_quotes(Chain(response, (("~", right),)), data)
    return response, right


def _check_quotes(node: Node, data: Dataset) -> None:
    """A shell takes the quotes off "a" unless the whole condition is in others."""
    for comparison in (part for part in walk(node) if operator_of(part) in ("==", "!=", "in")):
        left, *others = operands(comparison)
        for word in (each.text for each in others if isinstance(each, Name) and each.text not in data.header):
            if isinstance(left, Name) and left.text in data.header:
                quoted_twice = shlex.quote(f"{left} == {Text(word)}")
                raise DataError(f"{data.name} has no column {quoted(word)}", f"If it is text, quote it: {quoted_twice}")


def expression_of(text: str, data: Dataset) -> Node:
    if text.strip() and text != "." and text in data.header:
        return Name(data.spell(text))
    try:
        _check_quotes(parse(text), data)
        return parse(text, data.spell, knows_pi="pi" not in data.header)
    except LmcliError:
        if not re.search("[=<>]", text) and any(
            not PLAIN_NAME.fullmatch(name) for name in data.header.nearest(text, cutoff=0.75)
        ):
            raise data.header.unknown(text) from None
        raise


def _comma_separated(text: str) -> list[str]:
    """A comma may follow the last."""
    *pieces, last = map(str.strip, split_outside(text, ","))
    return [*pieces, last] if last or not pieces else pieces


def _formula(response: Node, right: Node, intercept: bool, roles: Roles, others: list[str], data: Dataset) -> Formula:
    """`others` are columns that have a part elsewhere in the formula."""
    right, random = split_random(response, right)
    offsets = [node for node in walk(right) if isinstance(node, Call) and node.function == "offset"]
    by_option = [expression_of(roles.offset, data)] if roles.offset else []
    taken = [
        *columns_in(response, *offsets, *by_option),
        *filter(data.header.__contains__, roles.taken),
        *(name for term in random for name in term.grouping),
    ]
    formula = expand(response, right, lambda: data.other_columns(taken + others))
    return replace(
        formula,
        intercept=formula.intercept and intercept,
        random=tuple(dict.fromkeys(random)),
        offsets=tuple(dict.fromkeys((*formula.offsets, *by_option))),
    )


def _arithmetic(text: str, data: Dataset, row_by_row_for: str = "") -> str:
    """Spelled so that `expression_of` reads it back."""
    check_arithmetic(node := expression_of(text, data))
    if row_by_row_for:
        check_row_by_row(node, row_by_row_for)
    return f"({node})" if not isinstance(node, Name) and str(node) in data.header else label(node)


def _condition(text: str, data: Dataset) -> str:
    if not text.strip():
        raise UsageError("--where is empty", "Give a condition, as in 'x > 0', or leave --where out")
    if text not in data.header:
        parser = Parser(text)
        parser.expression()
        parser.finish("Join conditions with & or |")
    if not is_condition(expression_of(text, data)):
        raise UsageError(f"--where {quoted(text)} is not a condition", "Compare it with something, as in 'x > 0'")
    return _arithmetic(text, data, "--where")


def _factor(text: str, data: Dataset) -> str:
    """A column, or a factor such as month(d)."""
    if text in data.header or "(" not in text:
        return data.spell(text)
    node = expression_of(text, data)
    return str(factor_named(node) or factor_named(Call("factor", (node,))))


def _clusterings(roles: Roles, data: Dataset) -> tuple[tuple[str, ...], ...]:
    if not roles.clusters:
        return ()
    found = groupings_of(terms_node(tuple(roles.cluster_columns), data), "a clustering")
    if len(found) > limits.CLUSTERINGS:
        raise UsageError(
            f"--cluster names {len(found)} clusterings, more than the limit of {limits.CLUSTERINGS}",
            "Leave out any that is nested in another. a:b is one clustering, by the cells of a and b",
        )
    return found


def _spelled(roles: Roles, data: Dataset) -> Roles:
    return Roles(
        offset=roles.offset and _arithmetic(roles.offset, data),
        weights=roles.weights and _arithmetic(roles.weights, data, "--weights"),
        where=None if roles.where is None else _condition(roles.where, data),
        time=roles.time and data.spell(roles.time),
        unit=roles.unit and data.spell(roles.unit),
        clusters=_clusterings(roles, data),
        id=roles.id and data.spell(roles.id),
        by=tuple(dict.fromkeys(map(data.spell, roles.by))),
        factors=tuple(map(data.spell, roles.factors)),
        texts=tuple(map(data.spell, roles.texts)),
        references=tuple((_factor(name, data), level) for name, level in roles.references),
        levels=tuple((_factor(name, data), levels) for name, levels in roles.levels),
    )
