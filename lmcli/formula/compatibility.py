"""What works with what: the commands and options that each kind of model refuses, and what to run instead."""

from collections.abc import Iterator, Mapping, Sequence

from lmcli.errors import UsageError
from lmcli.formula.spec import ModelSpec
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen


class _Kind(Frozen):
    # As the user asked for it.
    name: str
    # For each command or option that it refuses, the remedy.
    refuses: Mapping[str, str]


_MODELLED = ("random effects", "--variance", "--correlation")
_MODELLED_ERRORS = {
    "select": "Fit the candidates with lmcli compare, or test each term with lmcli anova",
    "--se": "Leave out --se: this model's own standard errors allow for its structure",
    "--cluster": "Leave out --cluster, or else keep it and fit the fixed terms alone",
    "--method ols": "Use --method reml, which is the default, or ml",
}
_ABSORBED = {
    "select": "Fit the candidates with lmcli compare, or test each term with lmcli anova",
    "--means": "Marginal means need every effect: move the absorbed terms among the others, as factors",
    "--method reml": "Leave out --method, or give ml",
    **dict.fromkeys(_MODELLED, "Move the absorbed terms among the others, as factors, or make them random"),
}
_INSTRUMENTED = {
    "select": "Choose the terms and the instruments beforehand, and run lmcli fit",
    "compare": "Fit each model with --save, and set them side by side with lmcli table",
    "anova": "Test several coefficients at once with lmcli fit --test 'a = 0, b = 0'",
    "diagnose": "lmcli fit tests the instruments. To check the first stage, diagnose it as a model of its own",
    "--method ml": "Leave out --method: instruments are fitted by two-stage least squares",
    "--method reml": "Leave out --method: instruments are fitted by two-stage least squares",
    **dict.fromkeys(_MODELLED, "Absorb any groups with --absorb, and allow for the errors with --se or --cluster"),
}


def _kinds(spec: ModelSpec, formulas: Sequence[Formula]) -> Iterator[_Kind]:
    if any(formula.random for formula in formulas):
        yield _Kind("random effects", _MODELLED_ERRORS)
    for option, is_given in (("--variance", spec.variance), ("--correlation", spec.correlation)):
        if is_given:
            yield _Kind(option, _MODELLED_ERRORS)
    if any(formula.instruments for formula in formulas):
        yield _Kind("instruments", _INSTRUMENTED)
    if any(formula.absorbed for formula in formulas):
        yield _Kind("absorbed terms", _ABSORBED)


def _in_use(spec: ModelSpec) -> Iterator[str]:
    yield spec.command
    yield f"--method {spec.method}"
    if spec.covariance.kind != "classical":
        yield "--cluster" if spec.covariance.kind == "cluster" else "--se"


def check_compatible(spec: ModelSpec, formulas: Sequence[Formula], *options: str) -> None:
    """`options` are in use beside those that the spec holds."""
    if (spec.command, spec.method) == ("compare", "reml"):
        raise UsageError(
            "compare fits by ML, as restricted likelihoods change with the fixed terms' units",
            "Leave out --method. lmcli fit gives each model's restricted likelihood",
        )
    kinds = list(_kinds(spec, formulas))
    for kind in kinds:
        for other in (*_in_use(spec), *options, *(each.name for each in kinds)):
            if other in kind.refuses:
                subject = "a random effect" if other == "random effects" else other
                raise UsageError(f"{subject} does not work with {kind.name}", kind.refuses[other])
    if len({frozenset(map(frozenset, formula.absorbed)) for formula in formulas}) > 1:
        raise UsageError(
            "the models absorb different terms",
            "Give --absorb once for all. To test a grouping, name it among the terms as a factor",
        )
