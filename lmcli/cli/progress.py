"""A progress bar, on a terminal only, and only once work has passed a second."""

import sys
import time
from typing import Any, ClassVar, Self

_PATIENCE_SECONDS = 1.0


class ProgressBar:
    _showing: ClassVar[list[Any]] = []

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._wanted = sys.stderr is not None and sys.stderr.isatty()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def update(self, activity: str, share: float | None) -> None:
        if not self._wanted or time.monotonic() - self._started < _PATIENCE_SECONDS:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._task = self._bar.add_task(activity, total=None)
            self._showing.append(self._bar)
            self._bar.start()
        self._bar.update(self._task, description=activity, completed=share, total=None if share is None else 1)

    @classmethod
    def clear(cls) -> None:
        """Makes way for results on the same screen."""
        while cls._showing:
            cls._showing.pop().stop()
