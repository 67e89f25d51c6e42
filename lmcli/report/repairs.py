"""A repair in words: the cause, the change, what it gains, and the command that makes it."""

from __future__ import annotations

from msgspec.structs import replace

from lmcli.analysis.diagnose.repair.advice import Advice
from lmcli.analysis.diagnose.repair.change import (
    Autoregression,
    Change,
    Curve,
    MissingCodes,
    Product,
    RandomEffects,
    SuspectRows,
    Transform,
    Variance,
)
from lmcli.analysis.diagnose.repair.plan import Repair
from lmcli.data.omitted import LineRange
from lmcli.data.screening.missing_codes import written
from lmcli.design.time.steps import date_text
from lmcli.errors import counted
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import Call, Chain, Name, Node, columns_in, label
from lmcli.report.commands import Invocation
from lmcli.report.findings import Remedy, changed_conclusions, in_words, moved
from lmcli.report.model import Paragraph, Table, Text, View
from lmcli.report.numbers import significant

_KEYS = "kind formula lines bic_change still_failing command advice"
_MOST_ROWS, _MOST_COLUMNS = 10, 5


class RepairWording:
    def __init__(self, advice: Advice, repair: Repair, invocation: Invocation) -> None:
        self._advice, self._repair, self._invocation = advice, repair, invocation
        self._changes = [step.change for step in repair.steps]
        self._last = repair.steps[-1].after

    @property
    def cause(self) -> str:
        return self._words(self._changes[0])[0]

    @property
    def remedy(self) -> Remedy:
        actions = in_words(list(dict.fromkeys(self._words(change)[1] for change in self._changes)))
        return Remedy(actions[0].upper() + actions[1:], self._command())

    def _words(self, change: Change) -> tuple[str, str]:
        """The fault, and what to do."""
        match change:
            case Transform(response, covariates):
                new = [*filter(None, [response]), *covariates]
                scale = f"{in_words(columns_in(*new))} {'is' if len(new) == 1 else 'are'} on the wrong scale"
                return scale, f"use {in_words([f'{x} itself' if isinstance(x, Name) else str(x) for x in new])}"
            case Curve(covariate, "factor"):
                return f"the effect of {label(covariate)} follows no line", f"treat {label(covariate)} as a factor"
            case Curve(covariate, form):
                shape = {"square": "add the square of", "cubic": "fit a cubic in", "spline": "fit a natural spline in"}
                return f"the effect of {label(covariate)} is curved", f"{shape[form]} {label(covariate)}"
            case Product(term):
                first, second = map(label, term.parts)
                return f"the effect of {first} depends on {second}", f"add the interaction {term.label}"
            case Variance(str(factor)):
                return f"the spread differs between levels of {factor}", f"give each level of {factor} its own spread"
            case Variance(None | Name() | Call() | Chain() as follows, rate):
                name = "the fitted values" if follows is None else label(follows)
                action = (
                    f"let the spread follow {name}" if rate is None else f"weight the rows by their spread along {name}"
                )
                return f"the spread changes with {name}", action
            case SuspectRows():
                count = len(self._repair.rows)
                fault = "one row does not" if count == 1 else f"{count} rows do not"
                return f"{fault} fit with the rest", f"check {'this row' if count == 1 else 'these rows'}"
            case MissingCodes(codes, columns):
                values = " or ".join(map(written, codes))
                return (
                    f"{values} in {in_words(columns)} looks like a code for a missing value",
                    f"read {values} as missing",
                )
            case RandomEffects(group, slope):
                effects = f"intercept and slope on {label(slope)}" if slope else "intercept"
                return f"rows of one {group} are alike", f"give each {group} a random {effects}"
            case Autoregression(rho):
                return f"neighbouring rows are {'alike' if rho > 0 else 'opposed'}", "let the errors follow AR(1)"
        raise AssertionError(change)

    def _command(self) -> str:
        invocation, formula, more = self._invocation, self._last.formula, []
        for change in self._changes:
            match change:
                case Variance(Name() | Call() | Chain() as follows, float(rate), centre):
                    diagnosis = self._advice.diagnosis
                    x = diagnosis.solution.sums.learned.written_out(follows)
                    weights = _weights(diagnosis.study.frames.weights, x, rate, centre)
                    invocation = replace(invocation, roles=replace(invocation.roles, weights=weights))
                case MissingCodes(codes):
                    more += [word for code in codes for word in ("--na", written(code))]
        more += ["--omit-lines", *map(str, self._omitted)] if self._omitted else []
        if self._advice.diagnosis.verdicts["autocorrelation"].statistic and not invocation.roles.time:
            more.append("--ordered")
        if formula.has_variances:
            method = (
                "ml" if self._repair.is_near_random_walk else None if invocation.method == "ols" else invocation.method
            )
            invocation = replace(invocation, errors=CovarianceSpec(), method=method)
        return invocation.command("diagnose", formula, *more)

    @property
    def _omitted(self) -> list[LineRange]:
        suspect = sorted(row for each in self._changes if isinstance(each, SuspectRows) for row in each.rows)
        ranges: list[LineRange] = []
        for file, line in sorted(map(self._last.sample.rows.places.__getitem__, suspect)):
            path = file if len(self._invocation.source.paths) > 1 else None
            joins = ranges and ranges[-1][1:] == (line - 1, path)
            ranges.append(LineRange(ranges.pop().first if joins else line, line, path))
        return ranges

    @property
    def table(self) -> Table:
        repair, remedy, lines = self._repair, self.remedy, sorted(self._advice.rows.lines.tolist())
        row = (
            repair.kind,
            str(self._last.formula),
            lines,
            repair.bic_change,
            self._advice.still_failing,
            remedy.command,
            remedy.advice,
        )
        return Table(tuple(_KEYS.split()), [row], "record")

    def paragraphs(self) -> list[Paragraph]:
        remedy, failing, left = self.remedy, self._advice.still_failing, self._what_is_left
        command = Text(remedy.command, "command")
        if self._repair.kind == "rows":
            them = "it" if len(self._repair.rows) == 1 else "them"
            effects = f"Without {them}, {'; '.join([*self._effects, left])}."
            return [
                [Text(f"{remedy.advice} for errors, or for being of another kind:", "title"), *self._rows()],
                [Text(f"{effects} Being far out is no reason to delete a row. To compare:"), command],
            ]
        change = self._repair.bic_change
        gain = f"BIC {'falls' if change < 0 else 'rises'} by {significant(abs(change), 2)}"
        where = "" if self._last.sample.is_whole else f" in a sample of {counted(len(self._last.sample), 'row')}"
        rows = self._rows() if any(isinstance(each, SuspectRows) for each in self._changes) else []
        joiner = "but" if failing else "and"
        return [[Text(f"{remedy.advice}.", "title"), *rows, Text(f"Then {gain}{where}, {joiner} {left}:"), command]]

    @property
    def _what_is_left(self) -> str:
        failing, warning, fit = self._advice.still_failing, self._repair.still_warning, self._last
        if failing:
            return f"{in_words(failing)} would {'still ' * (set(failing) <= set(self._advice.diagnosis.failed))}fail"
        is_exact = fit.sample.is_whole and not (fit.formula.has_variances or fit.formula.absorbed)
        passes = "no check fails" if is_exact else "no check should fail"
        return passes + f", though {in_words(warning)} may warn" * bool(warning)

    @property
    def _effects(self) -> list[str]:
        comparison, names = self._advice.without_rows, self._advice.diagnosis.solution.design.names
        if not comparison or not names:
            return []
        joint = self._advice.diagnosis.verdicts["influence"].joint
        return [moved(comparison, names, joint.coefficient if joint else None), *changed_conclusions(comparison, names)]

    def _rows(self) -> Paragraph:
        """With their own values, and the response that the other rows would lead one to expect."""
        study, rows, formula = self._advice.diagnosis.study, self._advice.rows, self._last.formula
        values = {
            name: [date_text(x) if name in study.roles.dates else f"{x:.10g}" for x in each]
            for name, each in zip(study.frames.derivation.inputs, rows.numbers.tolist())
        }
        numeric = list(values)
        values |= dict(zip(study.schema.recipe.factors, rows.labels.tolist()))
        used = columns_in(formula.response, *(part for term in formula.terms for part in term.parts))
        shown = {name: values[name] for name in used[:_MOST_COLUMNS] if name in values}
        columns = {"file": ("File", rows.files.tolist())} if len(self._invocation.source.paths) > 1 else {}
        columns |= {"line": ("Line", rows.lines.tolist()), "id": (str(study.roles.id), rows.ids.tolist())}
        columns |= {f"value {name}": (name, cells) for name, cells in shown.items()}
        if (expected := self._advice.expected) is not None:
            columns["expected"] = (f"Expected {expected[0]}", expected[1].tolist())
        table = Table(tuple(columns), list(zip(*(cells for _, cells in columns.values())))[:_MOST_ROWS])
        view = View(table, {key: each[0] for key, each in columns.items()}, [f"value {name}" for name in numeric])
        return [view, *[Text(f"and {len(rows) - _MOST_ROWS} more")] * (len(rows) > _MOST_ROWS)]


def no_repair() -> Table:
    return Table(tuple(_KEYS.split()), [], "record")


def _operand(node: Node) -> str:
    return f"({node})" if isinstance(node, Chain) else str(node)


def _weights(given: Node | None, x: Node, rate: float, centre: float) -> str:
    """One over the variance."""
    axis = f"({_operand(x)} {'-' if centre > 0 else '+'} {abs(centre):.10g})" if centre else _operand(x)
    return (f"{_operand(given)} * " if given else "") + f"exp({-2 * rate:.3g} * {axis})"
