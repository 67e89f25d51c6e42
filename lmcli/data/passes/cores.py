"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The files that hold a quota and its period, in versions 2 and 1 of cgroups.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_cores(root: Path = Path("/")) -> int:
    """A container may see every core of its host, and have the time of only a few."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """In cores, of this process's cgroup and of each above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        group = Path(path.lstrip("/"))
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for each in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / controller / each
                # No quota is written "max", or -1.
                with suppress(OSError, ValueError):
                    text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[controller])
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield math.ceil(quota / period)
