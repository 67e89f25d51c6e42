"""Users' text stays text, wherever it is shown."""

import re
from html import escape

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"([\\`*\[\]<>|~$&#]|(?<!\w)_|_(?!\w)|^[-+]|(?<=\d)\.(?= ))")


def visible(text: str) -> str:
    """With control characters spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_lines(text: bytes) -> bytes:
    """The same for whole rows, which keep their tabs and line ends."""
    parts = re.split("([\t\n])", str(text, "utf-8", "backslashreplace"))
    parts[::2] = map(visible, parts[::2])
    return "".join(parts).encode()


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", visible(text))


def html(text: str) -> str:
    return escape(visible(text))


def inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. A plain number is safe."""
    is_live = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_live and not re.fullmatch(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", text) else text
