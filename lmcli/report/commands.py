"""Whole lmcli commands that a user can paste into a shell."""

import shlex

from lmcli.data.source import DEFAULT_MISSING, Source
from lmcli.design.recipe import factor_named
from lmcli.formula.spec import CovarianceSpec, Roles, levels_text
from lmcli.formula.syntax import columns_in
from lmcli.formula.terms import Formula, grouping_text
from lmcli.frozen import Frozen


class Invocation(Frozen):
    """What the user gave that a follow-up command must repeat."""

    source: Source
    roles: Roles
    errors: CovarianceSpec
    method: str | None = None

    def command(self, name: str, formula: Formula, *more: str, errors: CovarianceSpec | None = None) -> str:
        paths = map(_as_argument, self.source.paths)
        options = [*self._model_options(formula), *self._error_options(errors), *self._source_options()]
        options += ["--id", self.roles.id] if self.roles.id and name == "diagnose" else []
        return " ".join(map(_quoted, ["lmcli", name, *paths, "-f", str(formula), *options, *more]))

    def _model_options(self, formula: Formula) -> list[str]:
        roles, parts = (
            self.roles,
            [part for each in formula.with_variance_columns for term in each.terms for part in term.parts],
        )
        used = [*columns_in(*parts), *filter(None, (factor_named(part) for part in parts))]
        given = {"--weights": roles.weights, "--where": roles.where, "--time": roles.time, "--unit": roles.unit}
        given |= {**formula.errors.options, "--method": self.method} if formula.errors else {"--method": self.method}
        options = [word for option, value in given.items() if value for word in (option, value)]
        options += [word for name in roles.factors if name in (*used, roles.time) for word in ("--factor", name)]
        labelled = {*used, *roles.by, *roles.cluster_columns, roles.time, roles.unit}
        labelled |= {name for term in (*formula.absorbed, *(each.grouping for each in formula.random)) for name in term}
        options += [word for each in roles.levels if each[0] in labelled for word in ("--levels", levels_text(*each))]
        options += [word for name in roles.texts if name in labelled for word in ("--text", name)]
        options += [word for name, level in roles.references if name in used for word in ("--ref", f"{name}={level}")]
        return options + [word for name in roles.by for word in ("--by", name)]

    def _error_options(self, errors: CovarianceSpec | None) -> list[str]:
        errors = errors or self.errors
        if errors.kind == "cluster":
            return [word for each in self.roles.clusters for word in ("--cluster", grouping_text(each))]
        lags = [] if errors.lags is None else ["--lags", str(errors.lags)]
        return [] if errors.kind == "classical" else ["--se", errors.kind, *lags]

    def _source_options(self) -> list[str]:
        source, spelling = self.source, self.source.spelling
        given = {
            "--delimiter": "tab" if source.delimiter == "\t" else source.delimiter,
            "--decimal": spelling.decimal,
            "--thousands": spelling.thousands,
            "--encoding": source.encoding,
            "--date-format": source.date_format,
            "--sheet": source.sheet,
            "--skip": source.skip,
            "--scheduler": source.scheduler,
        }
        options = [word for option, value in given.items() if value for word in (option, str(value))]
        omitted = (each._replace(path=each.path and _as_argument(each.path)) for each in source.omitted)
        options += [word for lines in omitted for word in ("--omit-lines", str(lines))]
        added = [text for text in spelling.missing if text not in DEFAULT_MISSING]
        missing = added if set(DEFAULT_MISSING) <= set(spelling.missing) else ["", *spelling.missing]
        options += [word for text in missing for word in ("--na", text)]
        return options + ["--no-header"] * (not source.header) + ["--keep-totals"] * source.keep_totals


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in "'\\" else f"\\x{byte:02x}"
        for byte in word.encode(errors="surrogateescape")
    )
    return f"$'{''.join(escaped)}'"
