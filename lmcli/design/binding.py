"""From a model as typed to formulas whose names are columns of the data."""

from collections.abc import Iterator
from dataclasses import replace

from lmcli.data.dataset import Dataset
from lmcli.errors import LmcliError, UsageError, quoted
from lmcli.formula.compatibility import check_compatible
from lmcli.formula.parser import Parser, parse
from lmcli.formula.random_terms import split_random
from lmcli.formula.spec import ModelSpec, ModelText, Roles
from lmcli.formula.syntax import DOT, PLAIN_NAME, Call, Chain, Literal, Name, Node, columns_in, walk
from lmcli.formula.terms import Formula, Term, expand


def bind(spec: ModelSpec, data: Dataset) -> tuple[list[Formula], Roles]:
    sides = [_sides(model, data) for model in spec.models]
    roles = _spelled(spec.roles, data)
    intercepts = [("+", Call("", (Chain(Literal("1"), (("|", _node(text, data)),)),))) for text in spec.random]
    sides = [(response, Chain(right, tuple(intercepts)) if intercepts else right) for response, right in sides]
    formulas = [_formula(response, right, spec.intercept, roles, data) for response, right in sides]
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
    terms = sorted(dict.fromkeys([*formula.terms, *more]), key=lambda term: len(term.parts))
    return replace(formula, terms=tuple(terms))


def terms_node(texts: tuple[str, ...], data: Dataset) -> Node:
    """The sum of terms given one by one, as with -x."""
    pieces = [piece for text in texts for piece in ([text] if text in data.header else _comma_separated(text))]
    rest = []
    for piece in pieces:
        removes = piece.startswith("-") and piece not in data.header
        rest.append(("-", _node(piece[1:], data)) if removes else ("+", _node(piece, data)))
    return Chain(Literal("1"), tuple(rest)) if rest else DOT


def _sides(model: ModelText, data: Dataset) -> tuple[Node, Node]:
    if model.formula is None:
        return _node(model.response or "", data), terms_node(model.terms, data)
    # A fault of syntax is reported before any unknown name.
    for spell in (str, data.spell):
        parser = Parser(model.formula, spell)
        response = parser.expression()
        parser.expect("~", "A formula reads: response ~ terms")
        right = parser.formula()
        parser.finish()
    return response, right


def _node(text: str, data: Dataset) -> Node:
    if text.strip() and text != "." and text in data.header:
        return Name(data.spell(text))
    try:
        parse(text)
        return parse(text, data.spell)
    except LmcliError:
        if any(not PLAIN_NAME.fullmatch(name) for name in data.header.nearest(text, cutoff=0.75)):
            raise data.header.unknown(text) from None
        raise


def _comma_separated(text: str) -> Iterator[str]:
    depth, start, in_name = 0, 0, False
    for at, character in enumerate(text):
        in_name ^= character == "`"
        depth += 0 if in_name else (character == "(") - (character == ")")
        if character == "," and not depth and not in_name:
            yield text[start:at].strip()
            start = at + 1
    if text[start:].strip() or not start:
        yield text[start:].strip()


def _formula(response: Node, right: Node, intercept: bool, roles: Roles, data: Dataset) -> Formula:
    right, random = split_random(response, right)
    offsets = [node for node in walk(right) if isinstance(node, Call) and node.function == "offset"]
    taken = [*columns_in(response, *offsets), *roles.taken, *(name for term in random for name in term.grouping)]
    formula = expand(response, right, lambda: data.other_columns(taken))
    return replace(
        formula,
        intercept=formula.intercept and intercept,
        random=tuple(dict.fromkeys(random)),
        offsets=tuple(dict.fromkeys((*formula.offsets, *([Name(roles.offset)] if roles.offset else [])))),
    )


def _is_arithmetic(text: str, data: Dataset) -> bool:
    try:
        node = parse(text, data.spell)
    except LmcliError:
        return False
    return not isinstance(node, Name) and bool(columns_in(node))


def _spelled(roles: Roles, data: Dataset) -> Roles:
    for option, text in (("--weights", roles.weights), ("--offset", roles.offset)):
        if text and text not in data.header and _is_arithmetic(text, data):
            remedy = f"Write offset({text}) among the terms" if option == "--offset" else "Save the result as a column"
            raise UsageError(f"{option} takes a column, and {quoted(text)} is arithmetic", remedy)
    return Roles(
        offset=roles.offset and data.spell(roles.offset),
        weights=roles.weights and data.spell(roles.weights),
        cluster=roles.cluster and data.spell(roles.cluster),
        id=roles.id and data.spell(roles.id),
        by=tuple(dict.fromkeys(map(data.spell, roles.by))),
        factors=tuple(map(data.spell, roles.factors)),
        texts=tuple(map(data.spell, roles.texts)),
        references=tuple((data.spell(name), level) for name, level in roles.references),
        levels=tuple((data.spell(name), levels) for name, levels in roles.levels),
    )
