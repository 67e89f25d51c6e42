"""One module for each command."""

from lmcli.cli.commands import anova, compare, diagnose, fit, predict, select

ALL = [fit.fit, compare.compare, anova.anova, select.select, diagnose.diagnose, predict.predict]
