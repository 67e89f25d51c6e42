"""What works with what: the commands and options that each kind of model refuses, and what to run instead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lmcli.errors import UsageError
from lmcli.formula.spec import ModelSpec
from lmcli.formula.terms import Formula


@dataclass(frozen=True)
class _Kind:
    # As the user asked for it.
    name: str
    # For each command or option that it refuses, the remedy.
    refuses: Mapping[str, str]


_MODELLED_ERRORS = {
    "select": "Fit the candidates with lmcli compare, or test each term with lmcli anova",
    "diagnose": "Diagnose the fixed terms alone",
    "--se": "Leave out --se: this model's own standard errors allow for its structure",
    "--cluster": "Leave out --cluster, or else keep it and fit the fixed terms alone",
    "--method ols": "Use --method reml, which is the default, or ml",
}


def _kinds(spec: ModelSpec, formulas: Sequence[Formula]) -> Iterator[_Kind]:
    if any(formula.random for formula in formulas):
        yield _Kind("random effects", _MODELLED_ERRORS)


def _in_use(spec: ModelSpec) -> Iterator[str]:
    yield spec.command
    yield f"--method {spec.method}"
    if spec.covariance.kind != "classical":
        yield "--cluster" if spec.covariance.kind == "cluster" else "--se"


def check_compatible(spec: ModelSpec, formulas: Sequence[Formula]) -> None:
    kinds = list(_kinds(spec, formulas))
    for kind in kinds:
        for other in (*_in_use(spec), *(each.name for each in kinds)):
            if other in kind.refuses:
                raise UsageError(f"{other} does not work with {kind.name}", kind.refuses[other])
