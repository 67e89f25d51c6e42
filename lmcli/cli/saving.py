"""The --save of `fit` and `select`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lmcli.cli.output import Save

if TYPE_CHECKING:
    from lmcli.analysis.fit import FitResult
    from lmcli.design.study import Study


def saving(path: str | None, study: Study, results: dict[tuple[str, ...], FitResult]) -> Save | None:
    def content() -> bytes:
        from lmcli.analysis.saved.conversion import Description
        from lmcli.analysis.saved.file import dumps
        from lmcli.analysis.saved.model import saved_model
        from lmcli.render.machine import json_value
        from lmcli.report.fit import LEVEL, fit_tables

        tables = {group: fit_tables(result, LEVEL) for group, result in results.items()}
        described = {
            group: Description(*(json_value(its[name]) for name in Description._fields))
            for group, its in tables.items()
        }
        return dumps(saved_model(study, {group: result.model for group, result in results.items()}), described)

    return (path, content) if path else None
