"""Options that take several values, which click lacks, and no silent choice between two uses of one that does not."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from lmcli.cli.sections import sections
from lmcli.data.streams.formats import has_data_extension

# No argument can hold this, so it can join the values of one option.
JOINER = "\0"
_MODEL_OR_DEVICE = re.compile(r".+\.json|/dev/.+", re.IGNORECASE)


class Several(click.Option):
    """`-x a b` is `-x a -x b`. With `joined`, each use is instead one value."""

    def __init__(self, *args: Any, joined: bool = False, **kwargs: Any) -> None:
        kwargs["multiple"] = True
        super().__init__(*args, **kwargs)
        self.joined = joined


class Command(click.Command):
    def __init__(self, *args: Any, examples: tuple[str, ...] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples

    @property
    def first_example(self) -> tuple[str, ...]:
        """With the commands before it, which write the files that it reads."""
        at = next(at for at, line in enumerate(self.examples) if f"lmcli {self.name} " in line)
        return self.examples[: at + 1]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in sections(self.get_params(ctx)).items():
            with formatter.section(heading):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, self.examples)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {flag: each for each in self.params if isinstance(each, click.Option) for flag in each.opts}
        rest, rewritten, order, still_open = list(args), [], [], None
        while rest and rest[0] != "--":
            word = rest.pop(0)
            flag, equals, attached = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
            option = options.get(flag)
            if option is None or option.is_flag or not (equals or rest):
                rewritten.append(word)
                continue
            values = [attached if equals else rest.pop(0)]
            if values[0] in options and not equals and not ctx.resilient_parsing:
                raise click.BadOptionUsage(flag, f"Option '{flag}' requires an argument.", ctx)
            if not option.multiple and option.name in order and not ctx.resilient_parsing:
                raise click.BadOptionUsage(flag, f"Option '{flag}' takes one value, and is given twice.", ctx)
            while isinstance(option, Several) and rest and _is_value(rest[0], option):
                values.append(rest.pop(0))
            joined = isinstance(option, Several) and option.joined
            rewritten += [each for value in ([JOINER.join(values)] if joined else values) for each in (flag, value)]
            order.append(option.name)
            still_open = option if isinstance(option, Several) and not rest else None
        # click forgets how uses of different options were interleaved.
        ctx.meta["order"] = order
        ctx.meta["words"], ctx.meta["open option"] = rewritten + rest, still_open
        return super().parse_args(ctx, rewritten + rest)


def write_examples(formatter: click.HelpFormatter, examples: Iterable[str]) -> None:
    with formatter.section("Examples"):
        formatter.write("".join(f"  {example}\n" for example in examples))


def _is_value(word: str, option: click.Option) -> bool:
    if word.startswith("-"):
        return bool(re.match(r"-[\d.]", word)) or (word == "-" and option.name == "na")
    if has_data_extension(word) or _MODEL_OR_DEVICE.fullmatch(word):
        return False
    try:
        # In a formula, . is the other columns.
        return not (re.search("[./]", word) and word.strip(".") and Path(word).exists())
    except OSError:
        return True
