"""The shape of a model file, as docs/model-file.md defines it. msgspec checks a file against these classes.

A new key needs a default, so that files without it still open.
"""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from lmcli.core.types import Floats

FORMAT = "lmcli-model"
VERSION = 2

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[float, Meta(ge=0)]
Monomial = tuple[Count, ...]
# Each row is its little-endian doubles, without the zeros that end it. JSON holds that in base64.
Packed = list[bytes]


class Grouping(Struct):
    factors: Annotated[tuple[str, ...], Meta(min_length=1)]
    monomials: Annotated[tuple[Monomial, ...], Meta(min_length=1)]
    cells: Annotated[list[tuple[str, ...]], Meta(min_length=1)]


class RandomGrouping(Struct):
    factors: Annotated[tuple[str, ...], Meta(min_length=1)]
    levels: Annotated[list[tuple[str, ...]], Meta(min_length=1)]
    start: Count
    columns: Annotated[Packed, Meta(min_length=1)]
    cov_factor: Packed


class Random(Struct):
    groupings: Annotated[list[RandomGrouping], Meta(min_length=1)]
    modes: Packed
    carrier: Packed
    crossed: Packed


class Absorbed(Struct):
    factors: Annotated[tuple[str, ...], Meta(min_length=1)]
    levels: Annotated[list[tuple[str, ...]], Meta(min_length=1)]
    effects: Packed


class Spread(Struct):
    scale: Size
    by_level: dict[str, dict[str, Size]]
    power: float | None
    variable: str | None
    centre: Annotated[float, Meta(gt=0)]


class Described(Struct):
    """What every version holds of a group's model."""

    group: tuple[str, ...]
    summary: dict[str, Any]
    coefficients: list[dict[str, Any]]
    variables: tuple[str, ...]
    centres: list[float]
    monomials: tuple[Monomial, ...]
    groupings: list[Grouping]
    fitted: list[float]
    variance: Size | None
    df: Annotated[int, Meta(ge=-(2**53), le=2**53)]
    tolerances: list[Size]


class Model(Described):
    cov_factor: Packed
    max_leverage: Size
    meat: Packed | None
    unit_leverage_directions: Packed
    constraints: Packed
    variance_components: list[dict[str, Any]] = []
    error_parameters: list[dict[str, Any]] = []
    df_slopes: list[Packed] = []
    random: Random | None = None
    spread: Spread | None = None
    absorbed: list[dict[str, Any]] = []
    first_stage: list[dict[str, Any]] = []
    absorbed_effects: list[Absorbed] = []
    learned: dict[str, list[float]] = {}


class Period(Struct):
    in_months: bool
    ticks: Annotated[float, Meta(ge=1, le=2**53, multiple_of=1)]


class Clock(Struct):
    time: str | None
    unit: str | None
    is_factor: bool
    levels: tuple[str, ...]
    period: Period | None


class Header(Struct):
    """What every version holds beside its models."""

    response: str
    offsets: tuple[str, ...]
    weights: str | None
    factors: dict[str, Literal["labels", "numerals"]]
    missing: tuple[str, ...]
    by: tuple[str, ...]


class File(Header):
    models: Annotated[list[Model], Meta(min_length=1)]
    decimal: Annotated[str, Meta(pattern=r"^[.,]\Z")] | None = None
    thousands: Annotated[str, Meta(pattern=r"^[,.' _]\Z")] | None = None
    durations_in_ticks: bool = False
    computed: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()
    dates: dict[str, str] = {}
    clock: Clock | None = None


def packed(matrix: Floats) -> Packed:
    return [row[: np.flatnonzero(row).max(initial=-1) + 1].astype("<f8").tobytes() for row in matrix]


def unpacked(rows: Packed, width: int) -> Floats:
    matrix = np.zeros((len(rows), width))
    for row, values in zip(matrix, rows):
        row[: len(values) // 8] = np.frombuffer(values, "<f8")
    return matrix


def matrix_of(rows: Packed, width: int) -> Floats:
    return finite(unpacked(rows, width))


def finite(values: Floats) -> Floats:
    require(bool(np.isfinite(values).all()), "a number is missing")
    return values


def distinct_cells(cells: list[tuple[str, ...]], factors: tuple[str, ...]) -> list[tuple[str, ...]]:
    sound = {cell for cell in cells if len(cell) == len(factors)}
    require(len(sound) == len(cells), "a cell is repeated, or has the wrong number of levels")
    return cells


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
