"""matplotlib with none of the user's settings, which it reads on import and may fail on."""

import logging
import os
from contextlib import chdir, nullcontext
from importlib.util import find_spec
from pathlib import Path

# Without a HOME, matplotlib logs advice on import.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
os.environ.pop("MPLBACKEND", None)
_package = find_spec("matplotlib")
assert _package and _package.origin
_DEFAULTS = Path(_package.origin).with_name("mpl-data")
os.environ["MATPLOTLIBRC"] = str(_DEFAULTS)

# A file in the working folder would win even over that variable.
with chdir(_DEFAULTS) if os.path.exists("matplotlibrc") else nullcontext():
    import matplotlib
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.lines import Line2D  # noqa: E402

__all__ = ["Axes", "Figure", "Line2D", "matplotlib"]
