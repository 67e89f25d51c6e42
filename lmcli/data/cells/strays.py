"""What to tell the user of a cell that is not what its column needs."""

import re
import shlex
from typing import NamedTuple

from lmcli.data.cells.looks import COULD_BE_GROUPED, MINUS_SIGNS, Look, is_utf8, look_of, not_utf8
from lmcli.data.omitted import END, Omitted
from lmcli.errors import DataError, quoted

_LONGEST_REMEDY = 500


def second_table(place: str, omit_option: str) -> DataError:
    return DataError(
        f"{place} repeats the header, so a second table starts there",
        f"To read the first alone, add {omit_option} or, to fit them together, save each as a file and name them all",
    )


class Stray(NamedTuple):
    """A cell that does not belong in its column."""

    place: str
    column: str
    text: str
    decimal: str
    line: int
    # Of its file.
    omitted: Omitted
    first_line: int

    def error(self, could_be_factor: bool) -> DataError:
        if not is_utf8(self.text):
            return not_utf8(f"{self.place}: column {quoted(self.column)}", self.text)
        if self.text.lstrip("\ufeff").strip('"').casefold() == self.column.casefold():
            return second_table(self.place, self.omitted.option(self.line, END))
        look = look_of(self.text, self.decimal)
        cause, hint = self._explanation(look)
        if could_be_factor and look is not Look.ERROR:
            # No full stop, which would be pasted with the option before it.
            hint += f" or, if its values are labels, add --factor {shlex.quote(self.column)}"
        return DataError(f"{self.place}: column {quoted(self.column)} holds {quoted(self.text)}, {cause}", hint)

    def not_a_date(self, date_format: str) -> DataError:
        if look_of(self.text, self.decimal) is Look.ERROR or not is_utf8(self.text):
            return self.error(could_be_factor=False)
        return DataError(
            f"{self.place}: column {quoted(self.column)} holds {quoted(self.text)}, not a date in {date_format!r}",
            f"Correct it. If that means missing, add {na_option(self.text)} or, if the column's values are labels, "
            f"add --factor {shlex.quote(self.column)}",
        )

    def _explanation(self, look: Look) -> tuple[str, str]:
        as_missing = f"that means missing, add {na_option(self.text)}"
        match look:
            case Look.INFINITE:
                return "which is infinite", f"Correct it or, if {as_missing}"
            case Look.ERROR:
                return "a spreadsheet error", f"Mend the formula or, if {as_missing}"
            case Look.DATE:
                return "a date or time", "Leave it out or, if all its cells are dates, give their --date-format"
            case Look.DECORATED:
                return "a number with a unit, currency, percent sign or brackets", "Save the bare number"
            case Look.OTHER_DIGITS:
                return "which is not in the digits 0 to 9", "Save it in those"
            case Look.GROUPED:
                return _grouping_explanation(self.text)
            case Look.OTHER_MARK if self.decimal == ".":
                return "which has a decimal comma", "Add --decimal , if all the file's numbers are written so"
            case Look.OTHER_MARK:
                return ("but the file is read with decimal commas", "Use one decimal mark, and name it with --decimal")
        if self.line == self.first_line:
            as_missing = f"this is a row of units, add {self.omitted.option(self.line)} or, if {as_missing}"
        return "which is not a number", f"If {as_missing}"


def na_option(text: str) -> str:
    """Joined by `=` where the text would pass for an option or a file."""
    stands_alone = re.fullmatch(r"-|-[\d.].*|[^-].*", text) and not re.search(r"\.[a-z]", text, re.IGNORECASE)
    return f"--na{' ' if stands_alone else '='}{shlex.quote(text[:_LONGEST_REMEDY])}"


def _grouping_explanation(text: str) -> tuple[str, str]:
    mark = re.sub(rf"[-+{MINUS_SIGNS}\d]", "", text)[0].replace("’", "'")
    options = "--decimal , --thousands ." if mark == "." else f"--thousands {shlex.quote(mark.strip() or ' ')}"
    if COULD_BE_GROUPED.fullmatch(text):
        return (
            f"where {mark!r} could group thousands or mark decimals",
            f"Add {options} for thousands, or --decimal {mark} for decimals",
        )
    return "which has grouping marks", f"Add {options}"
