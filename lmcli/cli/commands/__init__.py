"""One module for each command."""

from lmcli.cli.commands import anova, compare, diagnose, fit, manual, predict, select, table

ALL = [
    fit.fit,
    compare.compare,
    anova.anova,
    select.select,
    diagnose.diagnose,
    predict.predict,
    table.table,
    manual.man,
    manual.completion,
]
