"""Saved models as JSON. docs/model-file.md defines the format, which later releases must go on reading."""

import json
import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lmcli import __version__
from lmcli.analysis.predict import GroupModel, Predictor
from lmcli.core.types import Cell, Floats
from lmcli.data.kinds import Kind
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.recipe import Recipe
from lmcli.errors import DataError, LmcliError
from lmcli.estimation.estimable import Constraints
from lmcli.estimation.inference import Covariance
from lmcli.formula.syntax import Node, parse
from lmcli.formula.terms import check_arithmetic

FORMAT = "lmcli-model"
VERSION = 1
_KINDS = {"labels": Kind.LABELS, "numerals": Kind.NUMERALS}


def dumps(predictor: Predictor, descriptions: Mapping[Cell, dict[str, Any]]) -> bytes:
    """`descriptions` are for people; prediction does not read them."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"lmcli {__version__}",
        "response": str(predictor.response),
        "offsets": list(map(str, predictor.offsets)),
        "weights": predictor.weights_column,
        "factors": {name: "numerals" if kind is Kind.NUMERALS else "labels" for name, kind in predictor.kinds.items()},
        "missing": predictor.missing,
        "by": predictor.by,
        "models": [
            {"group": group, **descriptions[group], **_written(model)} for group, model in predictor.groups.items()
        ],
    }
    content["checksum"] = _checksum(predictor)
    return json.dumps(content, allow_nan=False).encode() + b"\n"


def load(path: str) -> Predictor:
    try:
        with Path(path).open("rb") as file:
            start = file.read(4096)
            is_object = start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
            return loads(start + file.read() if is_object else b"null", path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions") from None


def loads(data: bytes, name: str) -> Predictor:
    try:
        content = json.loads(data)
        is_ours = isinstance(content, dict) and content.get("format") == FORMAT
        if is_ours and content["version"] == VERSION:
            predictor = _predictor(content)
            _require(content["checksum"] == _checksum(predictor), "its numbers do not match its checksum")
            return predictor
        is_newer = is_ours and content["version"] > VERSION
        _require(is_newer or not is_ours, "its version is unknown")
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, LmcliError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise DataError(f"{name} is a damaged model file: {reason:.200}", "Save the model again") from None
    if is_newer:
        raise DataError(
            f"{name} is in model format {content['version']}, newer than this lmcli reads ({VERSION})", "Upgrade lmcli"
        )
    raise DataError(f"{name} is not an lmcli model", "Make one with lmcli fit --save, and name it before the data")


def _written(model: GroupModel) -> dict[str, Any]:
    basis, covariance = model.basis, model.covariance
    return {
        "variables": list(map(str, basis.recipe.variables)),
        "centres": basis.centring.centres[:, 0].tolist(),
        "monomials": basis.recipe.monomials,
        "groupings": [
            {"factors": grouping, "monomials": monomials, "cells": basis.cells[grouping]}
            for grouping, monomials in basis.recipe.groupings.items()
        ],
        "fitted": model.weights.tolist(),
        "root": model.root.T.tolist(),
        "variance": None if math.isnan(model.variance) else model.variance,
        "df": covariance.df,
        "covariance": None if covariance.matrix is None else covariance.matrix.tolist(),
        "blind": [] if covariance.blind is None else covariance.blind.T.tolist(),
        "constraints": model.constraints.vectors.T.tolist(),
        "tolerances": model.constraints.tolerances.tolist(),
        "reach": model.reach,
    }


def _checksum(predictor: Predictor) -> int:
    """Of the numbers' values, so that a tool may lay the JSON out afresh."""
    total = 0
    for model in predictor.groups.values():
        covariance, constraints = model.covariance, model.constraints
        scalars = np.nan_to_num([model.variance, covariance.df, model.reach])
        arrays = [model.basis.centring.centres, model.weights, model.root.T, covariance.matrix, covariance.blind]
        for array in (*arrays, constraints.vectors.T, constraints.tolerances, scalars):
            total = total if array is None else zlib.crc32((array + 0.0).astype("<f8").tobytes(), total)
    return total


def _predictor(content: dict[str, Any]) -> Predictor:
    by, kinds = _texts(content["by"]), {name: _KINDS[kind] for name, kind in content["factors"].items()}
    groups = {_texts(model["group"], len(by)): _group_model(model) for model in content["models"]}
    weights = content["weights"] and _texts([content["weights"]])[0]
    offsets = tuple(map(_expression, _texts(content["offsets"])))
    predictor = Predictor(
        _expression(content["response"]), offsets, kinds, by, weights, _texts(content["missing"]), groups
    )
    _require(bool(groups), "it holds no model")
    for recipe in predictor.recipes:
        _require(
            {*by, *recipe.factors} <= set(kinds) and set(offsets) <= set(recipe.variables), "a column is not declared"
        )
    return predictor


def _group_model(model: dict[str, Any]) -> GroupModel:
    recipe = _recipe(model)
    cells = {
        grouping: [_texts(cell, len(grouping)) for cell in each["cells"]]
        for grouping, each in zip(recipe.groupings, model["groupings"], strict=True)
    }
    _require(all(len(set(each)) == len(each) > 0 for each in cells.values()), "a factor has no cells, or one twice")
    basis = Basis(recipe, Centring(_matrix([model["centres"]], len(recipe.variables)).T), cells)
    root, blind = _matrix(model["root"], len(basis)).T, _matrix(model["blind"], len(model["root"])).T
    rank, vectors = root.shape[1], _matrix(model["constraints"], len(basis)).T
    matrix = None if model["covariance"] is None else _matrix(model["covariance"], rank).reshape(rank, rank)
    df, reach = _matrix([[model["df"], model["reach"]]], 2)[0]
    return GroupModel(
        basis,
        _matrix([model["fitted"]], len(basis))[0],
        root,
        math.nan if model["variance"] is None else float(_matrix([[model["variance"]]], 1)[0, 0]),
        Covariance("saved", int(df), matrix, blind if blind.size else None),
        Constraints(vectors, _matrix([model["tolerances"]], vectors.shape[1])[0]),
        float(reach),
    )


def _recipe(model: dict[str, Any]) -> Recipe:
    variables = tuple(map(_expression, _texts(model["variables"])))
    monomials = tuple(map(tuple, model["monomials"]))
    plain = ((), *((number,) for number in range(len(variables))))
    _require(
        monomials[: len(plain)] == plain and len(set(monomials)) == len(monomials), "its monomials are out of order"
    )
    earlier = set(plain)
    for monomial in monomials[len(plain) :]:
        is_product = monomial[:-1] in earlier and monomial[-1:] in earlier and type(monomial[-1]) is int
        _require(is_product, "its monomials are out of order")
        earlier.add(monomial)
    groupings = {_texts(each["factors"]): tuple(map(tuple, each["monomials"])) for each in model["groupings"]}
    _require(all(key and value and set(value) <= earlier for key, value in groupings.items()), "a grouping is unknown")
    return Recipe(variables, monomials, groupings)


def _expression(text: str) -> Node:
    check_arithmetic(node := parse(text))
    return node


def _texts(values: Any, count: int | None = None) -> tuple[str, ...]:
    is_texts = isinstance(values, list) and all(isinstance(value, str) for value in values)
    _require(is_texts and count in (None, len(values)), "a list of names is wrong")
    return tuple(values)


def _matrix(rows: Any, width: int) -> Floats:
    matrix = np.array(rows, dtype=float).reshape(len(rows), width)
    _require(bool(np.isfinite(matrix).all()), "a number is missing")
    return matrix


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
