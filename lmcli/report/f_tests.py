"""An F test as the columns of a table."""

from lmcli.core.types import Unavailable
from lmcli.inference.wald import Test

TEST_HEADINGS = {"f": "F", "df1": "df1", "df2": "df2", "p_value": "p"}


def test_fields(test: Test) -> tuple[float | None, ...]:
    """f, df1, df2, p_value"""
    return (None,) * 4 if isinstance(test, Unavailable) else (test.statistic, *test.df, test.p_value)
