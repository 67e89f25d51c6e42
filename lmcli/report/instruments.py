"""The tables and screen of the tests of instruments."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lmcli.estimators.model import FittedModel
from lmcli.inference.wald import FTest
from lmcli.report.f_tests import TEST_HEADINGS, test_fields
from lmcli.report.model import Paragraph, Table, Text, View
from lmcli.report.numbers import is_undefined, p_is, significant, two_decimals

if TYPE_CHECKING:
    from lmcli.inference.anderson_rubin import ConfidenceSet
    from lmcli.inference.instruments import InstrumentTests


def instrument_tables(tests: InstrumentTests | None, level: float) -> dict[str, Table]:
    stages = tests.first_stages if tests else []
    rows = ((each.term, *test_fields(each.test), each.partial_r_squared) for each in stages)
    tables = {"first_stage": Table.of("term f df1 df2 p_value partial_r_squared", rows)}
    if not tests:
        return tables
    others = [("wu_hausman", *test_fields(tests.wu_hausman)), ("sargan", *tests.sargan, None, tests.sargan_p_value)]
    slopes = [tests.anderson_rubin.at(level)] if tests.anderson_rubin else []
    ends = [(*each.bounds, each.shape) for each in slopes]
    return tables | {
        "instrument_tests": Table.of("test statistic df1 df2 p_value", others),
        "anderson_rubin": Table(("conf_low", "conf_high", "shape"), ends, "record"),
    }


def instrument_paragraphs(model: FittedModel, tests: InstrumentTests | None, level: float) -> list[Paragraph]:
    if not tests or not tests.first_stages:
        return []
    lines, (sargan, df) = [], tests.sargan
    if tests.anderson_rubin:
        slopes = _in_words(tests.anderson_rubin.at(level))
        lines.append(f"Anderson-Rubin {100 * level:g}% interval for {tests.first_stages[0].term}: {slopes}")
    if isinstance(test := tests.wu_hausman, FTest):
        lines.append(
            f"Wu-Hausman, that least squares would do: F = {two_decimals(test.statistic)}, {p_is(test.p_value)}"
        )
    if not is_undefined(sargan):
        lines.append(
            f"Sargan, that the instruments agree: χ² = {two_decimals(sargan)} on {df} df, {p_is(tests.sargan_p_value)}"
            + " (not robust)" * model.covariance.is_robust
        )
    headings = {"term": "First stage", **TEST_HEADINGS, "partial_r_squared": "Partial R²"}
    return [[View(instrument_tables(tests, level)["first_stage"], headings)], list(map(Text, lines))]


def _in_words(slopes: ConfidenceSet) -> str:
    def interval(low: float, high: float) -> str:
        if math.isinf(low):
            return "any value" if math.isinf(high) else f"below {significant(high)}"
        return f"above {significant(low)}" if math.isinf(high) else f"{significant(low)} to {significant(high)}"

    return ", or ".join(interval(*each) for each in slopes.intervals) or "empty, since the instruments disagree"
