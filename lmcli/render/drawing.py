"""What all figures share: matplotlib's settings, and files that are the same on every run."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lmcli.core.types import Floats
from lmcli.render.escape import visible
from lmcli.render.plain_matplotlib import Figure, matplotlib

# Keyword arguments for matplotlib.
Style = dict[str, Any]

_SETTINGS: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "lmcli",
    # Journals refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_UNDATED: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def new_sheet(width: float, height: float) -> Iterator[Figure]:
    """In inches. Draw on it and save it inside the block."""
    with warnings.catch_warnings(action="ignore"), matplotlib.rc_context(_SETTINGS):
        yield Figure((width, height), layout="constrained")


def saved(sheet: Figure, format: str, dpi: int) -> bytes:
    file = io.BytesIO()
    sheet.savefig(file, format=format, dpi=dpi, metadata=_UNDATED[format])
    return file.getvalue()


def short(text: str, longest: int) -> str:
    text = visible(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def jitter(count: int) -> Floats:
    """Between -0.5 and 0.5. Multiples of the golden ratio spread evenly, and are the same on every run."""
    return np.arange(count) * 0.618 % 1 - 0.5
