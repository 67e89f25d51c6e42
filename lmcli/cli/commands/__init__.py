"""One module for each command."""

from lmcli.cli.commands import anova, compare, diagnose, fit, manual, predict, select

ALL = [
    fit.fit,
    compare.compare,
    anova.anova,
    select.select,
    diagnose.diagnose,
    predict.predict,
    manual.man,
    manual.completion,
]
