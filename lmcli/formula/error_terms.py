"""What --variance and --correlation ask of the errors."""

from __future__ import annotations

from lmcli.errors import UsageError
from lmcli.formula.syntax import Call, Name, Node
from lmcli.formula.terms import Term, expand
from lmcli.frozen import Frozen

FITTED = "fitted"


class ErrorTerms(Frozen):
    # What the spread follows: a factor, a number, or the fitted values.
    variance: Term | None
    of_fitted: bool
    correlation: str | None
    # As a factor, where each time has an SD of its own.
    time: Term | None

    @staticmethod
    def of(
        response: Node, variance: Node | None, of_fitted: bool, correlation: str | None, time: str | None
    ) -> ErrorTerms:
        if variance == response:
            raise UsageError(f"--variance cannot follow the response, {response}", f"Use --variance {FITTED}")
        terms = expand(response, variance, list).terms if variance else (None,)
        if len(terms) != 1 or (terms[0] and not _is_one_variable(terms[0])):
            raise UsageError(
                f"--variance takes one column, not {variance}",
                f"Name a factor, a number, or {FITTED}. Arithmetic goes inside abs(), as in 'abs(a / b)'",
            )
        times = Term((Call("factor", (Name(time),)),)) if time and correlation == "unstructured" else None
        return ErrorTerms(terms[0], of_fitted, correlation, times)

    @property
    def options(self) -> dict[str, str | None]:
        variance = FITTED if self.of_fitted else str(self.variance) if self.variance else None
        return {
            "--variance": "`fitted`" if variance == FITTED and self.variance else variance,
            "--correlation": self.correlation,
        }

    @property
    def terms(self) -> list[Term]:
        return list(filter(None, [self.variance, self.time]))


def _is_one_variable(term: Term) -> bool:
    part, *more = term.parts
    return not more and not (isinstance(part, Call) and part.function in ("I", "poly", "ns"))
