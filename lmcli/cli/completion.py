"""Shell completion of column names, from the header of the file on the command line."""

import os
import re
import shlex

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class

from lmcli.data.omitted import line_ranges
from lmcli.data.source import Source
from lmcli.errors import LmcliError


@add_completion_class
class _Bash(BashComplete):
    """zsh and fish quote what they insert. bash does not, and would expand it too."""

    source_template = """\
%(complete_func)s() {
    local type value
    COMPREPLY=()
    while IFS=, read -r type value; do
        if [[ $type == plain ]]; then COMPREPLY+=("$value"); else compopt -o default; fi
    done < <(env COMP_WORDS="${COMP_WORDS[*]}" COMP_CWORD=$COMP_CWORD %(complete_var)s=bash_complete "$1")
}
complete -o nosort -F %(complete_func)s %(prog_name)s
"""

    def format_completion(self, item: CompletionItem) -> str:
        typed = os.environ["COMP_WORDS"]
        # Inside a quote that is still open, bash puts the text after that quote, and closes it unless the text
        # ends with one.
        for quote, special, escaped in (("'", "'", r"'\\''"), ('"', r'[$`"\\]', r"\\\g<0>")):
            if not _is_whole(typed) and _is_whole(typed + quote):
                return f"{item.type},{re.sub(special, escaped, item.value)}" + quote * item.value.endswith(quote)
        return item.type + "," + re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", item.value)


def _is_whole(line: str) -> bool:
    try:
        shlex.split(line)
    except ValueError:
        return False
    return True


def data_or_more_values(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """After `-x a`, click expects a file, where the user means another term."""
    option = ctx.meta.get("open option")
    return (option and option.shell_complete(ctx, incomplete)) or [CompletionItem(incomplete, type="file")]


def column_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    words = list(map(os.path.expanduser, ctx.meta.get("words", [])))
    # Reading a pipe here would use it up.
    paths = [word for word in words if os.path.isfile(word) and not word.endswith(".json")]
    paths += [word for word in words if os.path.isdir(word) and word.strip(".")]
    if not paths:
        return []
    from lmcli.data.dataset import Dataset

    options = {name: ctx.params.get(name) for name in ("delimiter", "encoding", "sheet", "skip")}
    try:
        omitted = line_ranges(ctx.params.get("omit_lines") or (), paths)
        source = Source((paths[0],), omitted=omitted, **{name: value for name, value in options.items() if value})
        # The names typed so far help to find the sheet and the header.
        hints = [word for word in (*words, incomplete) if word]
        names = Dataset(source, hints).header.named_columns().values()
    except LmcliError:
        return []
    return [name for name in names if name.startswith(incomplete) and name.isprintable()]
