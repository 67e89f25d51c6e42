"""The tables and layout of `table`."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lmcli.analysis.coefficient import Coefficient
from lmcli.analysis.saved.description import DescribedModel
from lmcli.errors import UsageError, counted
from lmcli.frozen import Frozen
from lmcli.report.model import Table
from lmcli.report.numbers import two_decimals
from lmcli.report.side_by_side import NOT_ESTIMABLE, STARS, Aligned, Style, aligned, is_marked, stars
from lmcli.report.term_names import Labels, kept

_R_SQUARED = {
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "r_squared_within": "Within R²",
    "r_squared_marginal": "Marginal R²",
    "r_squared_conditional": "Conditional R²",
}
Statistic = str | int | float | None


class Entry(Frozen):
    """Lines that stay together under one label. Each has a cell for each model."""

    label: str
    lines: list[list[str]]
    # Words and counts are centred instead.
    is_decimal: bool = True


class Layout(Frozen):
    headings: list[list[str]]
    coefficients: list[Entry]
    statistics: list[Entry]
    notes: list[str]

    @property
    def entries(self) -> list[Entry]:
        return self.coefficients + self.statistics

    def only(self, models: Sequence[int]) -> "Layout":
        """Some of the columns, without the lines that they leave empty."""

        def cut(lines: list[list[str]]) -> list[list[str]]:
            return list(filter(any, ([line[at] for at in models] for line in lines)))

        coefficients, statistics = (
            [replace(entry, lines=lines) for entry in entries if (lines := cut(entry.lines))]
            for entries in (self.coefficients, self.statistics)
        )
        return Layout(cut(self.headings), coefficients, statistics, self.notes)


class Journal(Frozen):
    models: list[DescribedModel]
    titles: list[str]
    coefficients: Aligned
    label: Labels
    style: Style

    @staticmethod
    def of(
        models: list[DescribedModel], titles: Sequence[str], keep: Sequence[str], labels: Sequence[str], style: Style
    ) -> "Journal":
        if titles and len(titles) != len(models):
            raise UsageError(
                f"--title gives {counted(len(titles), 'title')} for {counted(len(models), 'model')}",
                "Give one for each, in quotes if it has spaces. Each group of --by is a model",
            )
        rows = aligned([model.tables.coefficients for model in models])
        return Journal(
            models,
            list(titles) or [f"({at + 1})" for at in range(len(models))],
            {name: rows[name] for name in kept(list(rows), keep)},
            Labels.of(labels, [*rows, *(name for model in models for name in _other_names(model))]),
            style,
        )

    @property
    def layout(self) -> Layout:
        headings = [self.titles, [self.label(model.response) for model in self.models]]
        headings += filter(any, [[model.group_name for model in self.models]])
        coefficients = [Entry(self.label(name), list(self.style.lines(row))) for name, row in self.coefficients.items()]
        statistics = [
            Entry(name, [[self._shown(name, value) for value in row]], any(isinstance(each, float) for each in row))
            for name, row in self._statistics.items()
        ]
        notes = [f"Standard errors in parentheses{', p-values in brackets' * self.style.p_values}."]
        notes += [", ".join(f"{mark} p < {bound}" for mark, bound in STARS.items())] * self.style.stars
        if any(is_marked(each) for row in self.coefficients.values() for each in row):
            notes.append(f"{NOT_ESTIMABLE} Depends on which aliased column was left out.")
        return Layout(headings, coefficients, statistics, notes)

    @property
    def rows(self) -> Table:
        """The layout's cells as plain values, for a spreadsheet."""
        rows: list[tuple[Statistic, ...]] = [(None, "response", *(self.label(model.response) for model in self.models))]
        if any(model.group for model in self.models):
            rows.append((None, "group", *(model.group_name for model in self.models)))
        for name, row in self.coefficients.items():
            records = [self._record(each) if each else {} for each in row]
            keys = dict.fromkeys(key for record in records for key in record)
            rows += [(self.label(name), key, *(record.get(key) for record in records)) for key in keys]
        rows += [(None, name, *map(self._rounded, row)) for name, row in self._statistics.items()]
        return Table(("term", "statistic", *self.titles), rows)

    @property
    def records(self) -> Table:
        """Each model's tables as it saved them, with only the coefficients that are kept."""
        rows = []
        for at, model in enumerate(self.models):
            saved = {record["term"]: record for record in model.records["coefficients"]}
            own = [(name, each) for name, row in self.coefficients.items() if (each := row[at])]
            coefficients = [saved[each.term] | self._record(each) | {"label": self.label(name)} for name, each in own]
            tables = model.records | {"coefficients": coefficients}
            rows.append((self.titles[at], model.path, model.group, *tables.values()))
        return Table(("title", "file", "group", *self.models[0].records), rows)

    def _record(self, coefficient: Coefficient) -> dict[str, Statistic]:
        record = {"estimate": self._rounded(coefficient.estimate), "std_error": self._rounded(coefficient.std_error)}
        record["p_value"] = coefficient.p_value
        return record | ({"stars": stars(coefficient.p_value)} if self.style.stars else {})

    def _rounded(self, value: Statistic) -> Statistic:
        return round(value, self.style.digits) if isinstance(value, float) and self.style.digits is not None else value

    def _shown(self, name: str, value: Statistic) -> str:
        if not isinstance(value, float):
            return f"{value:,}" if isinstance(value, int) else value or ""
        if "R²" in name:
            return f"{value:z.{max(self.style.digits or 3, 2)}f}"
        return two_decimals(value) if name.startswith("First-stage F") else self.style.number(value)

    @property
    def _statistics(self) -> dict[str, list[Statistic]]:
        """The rows under the coefficients, section by section. A row that no model has is left out."""
        absorbed = list(dict.fromkeys(each.term for model in self.models for each in model.tables.absorbed))
        rows: dict[str, list[Statistic]] = {}
        for section in zip(*(self._sections(model, absorbed) for model in self.models)):
            rows |= {name: [its.get(name) for its in section] for each in section for name in each}
        return {name: row for name, row in rows.items() if any(value is not None for value in row)}

    def _sections(self, model: DescribedModel, absorbed: list[str]) -> Iterator[dict[str, Statistic]]:
        tables, summary, label = model.tables, model.tables.summary, self.label
        own = [each.term for each in tables.absorbed]
        yield {f"{label(term)} fixed effects": "Yes" if term in own else "No" for term in absorbed}
        random = [each for each in tables.variance_components if each.n_levels]
        yield {f"SD of {label(each.term or '')} by {label(each.grouping)}": each.sd for each in random}
        yield {each.parameter: each.estimate for each in tables.error_parameters}
        yield {"Residual SD": summary.sigma if random or tables.error_parameters else None}
        yield {"Observations": summary.n, "Clusters": summary.n_clusters}
        yield {f"Levels of {label(each.grouping)}": each.n_levels for each in random}
        for key, name in _R_SQUARED.items():
            yield {name + " (uncentred)" * (summary.centred is False): getattr(summary, key)}
        yield {f"First-stage F, {label(each.term)}": each.f for each in tables.first_stage}
        yield {"Weights": model.weights and label(model.weights)}
        is_all_ols = all(each.tables.summary.method == "ols" for each in self.models)
        yield {"Method": None if is_all_ols else summary.method.upper(), "Standard errors": summary.errors}


def _other_names(model: DescribedModel) -> list[str]:
    """What may be labelled beside the coefficients."""
    tables = model.tables
    names = [model.response, model.weights, *(each.term for each in tables.absorbed)]
    return list(
        filter(None, names + [name for each in tables.variance_components for name in (each.grouping, each.term)])
    )
