"""The grouped models on ten times the rows in the same groups, through a pipe, and in other commands."""

import shutil
from functools import partial

import datasets
from workloads import FIT, SUM5, Workload

_MIXED = f"-x '{SUM5} + t + (t | id)'"
_ABSORB = "-x x1 x2 x3 --absorb worker firm year"


def _ten_times(name, path, folder):
    with datasets.file(name, folder).open("rb") as source, path.open("wb") as target:
        target.write(header := source.readline())
        for _ in range(10):
            source.seek(len(header))
            shutil.copyfileobj(source, target)


datasets.MAKERS |= {f"ten-{name}": partial(_ten_times, name) for name in ("slopes.csv", "careers.csv")}


def _beside(kind, data, model, baseline):
    out = "-o {scratch}/out"
    commands = {
        "ten times the rows": (f"ten-{data}", f"{FIT} {model}"),
        "pipe": (data, f"cat {{data}} | lmcli fit -y y {model}"),
        "LaTeX and --save": (data, f"lmcli fit {{data}} -y y {model} --format latex --save {{scratch}}/{kind}.json"),
        "predict": (data, f"lmcli predict {{scratch}}/{kind}.json {{data}} {out}"),
        "diagnose": (data, f"lmcli diagnose {{data}} -y y {model}"),
    }
    return [Workload(f"{kind}, {name}", *each, answer=None, baseline=baseline) for name, each in commands.items()]


ALL = [
    *_beside("mixed", "slopes.csv", _MIXED, "mixed slopes, 1M x 6"),
    *(
        Workload(f"{name}, ten times the rows", "ten-slopes.csv", command, answer=None, baseline="mixed slopes, 1M x 6")
        for name, command in (
            ("--variance", f"{FIT} -x '{SUM5}' --variance 'abs(t + 1)'"),
            ("exchangeable", f"{FIT} -x '{SUM5}' --correlation exchangeable --unit id"),
            ("mixed diagnose", f"lmcli diagnose {{data}} -y y {_MIXED}"),
        )
    ),
    *_beside("absorb", "careers.csv", _ABSORB, "absorb 200,000 workers, 20,000 firms"),
]
