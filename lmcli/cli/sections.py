"""The headings under which --help and the man pages list a command's options, those that matter most first."""

from collections.abc import Iterable

import click

# An option that is in no other section is the command's own.
_OWN = "Options"
_SECTIONS = {
    "The model": "-y -x -m -f --where --by",
    _OWN: "",
    "Factors, weights and offsets": "--factor --text --ref --levels --weights --offset --no-intercept",
    "Standard errors": "--se --cluster --lags",
    "Grouped and dependent rows": "--random --absorb --iv --variance --correlation --time --unit",
    "Output": "--format --table -o --strict --allow --max-dropped",
    "Reading the data": (
        "--sheet --na --omit-lines --skip --no-header --keep-totals --delimiter --decimal --thousands --date-format "
        "--encoding"
    ),
    "Running": "--jobs --scheduler --help -h",
}


def sections(params: Iterable[click.Parameter]) -> dict[str, list[click.Option]]:
    options = {param.opts[0]: param for param in params if isinstance(param, click.Option) and not param.hidden}
    found = {
        heading: [options.pop(flag) for flag in flags.split() if flag in options]
        for heading, flags in _SECTIONS.items()
    }
    found[_OWN] = list(options.values())
    return {heading: its for heading, its in found.items() if its}
