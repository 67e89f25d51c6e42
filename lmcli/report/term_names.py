"""Coefficients by their names: which terms they belong to, and what a reader should see in their place."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from lmcli.errors import DataError, UsageError, listed, quoted
from lmcli.formula.means_spec import spelled
from lmcli.frozen import Frozen

# Such as x, log(x) or g[a:b], up to the colon that joins it to the next.
_PART = re.compile(r"(.+?)(?:\[(.*?)\])?(?::|\Z)", re.DOTALL)


class Part(Frozen, order=True):
    variable: str
    level: str = ""

    def __str__(self) -> str:
        return f"{self.variable}[{self.level}]" if self.level else self.variable

    @property
    def names(self) -> list[str]:
        return [str(self), self.variable]


def parts_of(name: str) -> list[Part]:
    return [Part(*each) for each in _PART.findall(name)]


def identity(name: str) -> tuple[Part, ...]:
    """One model's a:b is another's b:a."""
    return tuple(sorted(parts_of(name)))


def kept(names: Sequence[str], terms: Sequence[str]) -> list[str]:
    """The coefficients that are, or belong to, these terms, in the terms' order."""
    chosen: dict[str, None] = {}
    for term in terms:
        if not (its := [name for name in names if _belongs(name, term)]):
            raise _unknown("--keep", term, names)
        chosen |= dict.fromkeys(its)
    return list(chosen) if terms else list(names)


def _belongs(name: str, term: str) -> bool:
    parts, wanted = parts_of(name), [str(each) for each in parts_of(term)]
    if len(parts) != len(wanted):
        return False
    return all(any(spelled(each, part.names) in part.names for part in parts) for each in wanted)


class Labels(Frozen):
    texts: dict[str, str]

    @staticmethod
    def of(typed: Iterable[str], names: Iterable[str]) -> "Labels":
        """Each is typed as TERM=TEXT, and either side may hold another =."""
        known = list(dict.fromkeys(each for name in names for part in parts_of(name) for each in (name, *part.names)))
        texts = {}
        for each in typed:
            if "=" not in each:
                raise UsageError(f"--label: {quoted(each)} has no text", "Write it as TERM=TEXT")
            splits = ((spelled(each[: sign.start()], known), each[sign.end() :]) for sign in re.finditer("=", each))
            name, text = next((split for split in splits if split[0] in known), (None, ""))
            if name is None:
                raise _unknown("--label", each.partition("=")[0], known)
            if name in texts:
                raise UsageError(f"--label names {quoted(name)} twice", "Give it one label")
            texts[name] = text.strip()
        return Labels(texts)

    def __call__(self, name: str) -> str:
        """A variable's label serves all its levels and interactions."""
        parts = parts_of(name)
        if name in self.texts or not any(each in self.texts for part in parts for each in part.names):
            return self.texts.get(name, name)
        return " × ".join(map(self._of_part, parts))

    def _of_part(self, part: Part) -> str:
        variable = self.texts.get(part.variable, part.variable)
        return self.texts.get(str(part), f"{variable}: {part.level}" if part.level else variable)


def _unknown(option: str, term: str, names: Sequence[str]) -> DataError:
    near = get_close_matches(term, names) or names
    return DataError(f"{option}: no model has the term {quoted(term)}", f"Choose from {listed(near, 12)}")
