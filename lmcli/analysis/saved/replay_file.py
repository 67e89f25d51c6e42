"""Between a model file's keys and what prediction replays. What does not fit together is a ValueError."""

from collections.abc import Iterable, Mapping

import numpy as np

from lmcli.analysis.saved import schema
from lmcli.analysis.saved.replay import Replay
from lmcli.analysis.saved.schema import File, finite, require
from lmcli.data.cells.date_formats import pattern_of
from lmcli.design.time.spec import ClockSpec
from lmcli.design.time.steps import DateStep
from lmcli.errors import LmcliError
from lmcli.formula.checks import check_arithmetic
from lmcli.formula.learned import Learned, learners_in, spline_columns
from lmcli.formula.parser import parse
from lmcli.formula.syntax import LEARNED, Call, Node, calls_in


def expression(text: str) -> Node:
    try:
        match node := parse(text):
            case Call("ns", (inner, df, *_)):
                check_arithmetic(inner)
                require(node in spline_columns(Call("ns", (inner, df))), "a spline has no such column")
            case _:
                check_arithmetic(node)
    except LmcliError as error:
        raise ValueError(error.message.partition("\n")[0]) from None
    return node


def to_clock(spec: ClockSpec) -> schema.Clock:
    step = schema.Period(*spec.step) if spec.step else None
    return schema.Clock(spec.time, spec.unit, spec.is_factor, spec.levels, step)


def replay_of(file: File) -> Replay:
    for date_format in file.dates.values():
        pattern_of(date_format)
    spec = None
    if clock := file.clock:
        step, is_date = (
            DateStep(clock.period.in_months, clock.period.ticks) if clock.period else None,
            clock.time in file.dates,
        )
        require(bool(step) == (is_date and not clock.is_factor), "its clock does not suit its time")
        spec = ClockSpec(clock.time, clock.unit, file.by, clock.is_factor, clock.levels, is_date, step)
    computed = {text: expression(text) for text in file.computed}
    require(not calls_in(LEARNED, *computed.values()), "a factor cannot be computed")
    return Replay(computed, file.compared, file.dates, spec)


def to_constants(learned: Learned, variables: Iterable[Node]) -> dict[str, list[float]]:
    return {str(call): learned.constants[str(call)][0].tolist() for call in learners_in(*variables)}


def learned_of(constants: Mapping[str, list[float]], variables: Iterable[Node]) -> Learned:
    found = {}
    for call in learners_in(*variables):
        values = finite(np.array(constants.get(str(call), []), dtype=float))
        size = {"center": 1, "scale": 2}.get(call.function) or len(spline_columns(call)) + 1
        is_sorted = call.function != "ns" or (values[1:] >= values[:-1]).all()
        require(len(values) == size and bool(is_sorted), f"it lacks the constants of {call}")
        found[str(call)] = values[None]
    return Learned(found)
