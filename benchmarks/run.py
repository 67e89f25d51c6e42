"""Times whole processes side by side, checks that their answers agree, and prints a Markdown table.

usage: python benchmarks/run.py [--data FOLDER] [--python PEERS] [--repeat N] [--no-peers] [WORD...]

Words pick workloads by name. Needs lmcli, Rscript and GNU time on PATH; docs/performance.md lists the peers.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import datasets
import mixed_workloads
import panel_workloads
import result_workloads
import scaling_workloads
import workloads

# Peers differ in small-sample factors and in how far they iterate.
_TOLERANCES = (1e-6, 1e-3)
# A command is not run again once it has taken this long in all.
_LONG_SECONDS = 8


def measure(command, repeat):
    """The best time, the largest resident memory in MB, and the output."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "sh", "-c", command], capture_output=True, text=True, env=environment
        )
        seconds.append(time.perf_counter() - start)
        if done.returncode:
            sys.exit(f"failed: {command}\n{done.stderr[-2000:]}")
        if sum(seconds) > _LONG_SECONDS:
            break
    return min(seconds), int(done.stderr.split()[-1]) / 1024, done.stdout


def check(name, ours, theirs):
    if not theirs or not all(
        math.isclose(a, b, rel_tol=tolerance) for a, b, tolerance in zip(ours, theirs, _TOLERANCES)
    ):
        sys.exit(f"{name}: lmcli gives {ours}, against {theirs}")


def lines(workload, arguments, scratch, results):
    places = {"data": datasets.file(workload.data, arguments.data), "scratch": scratch}
    places |= {"python": arguments.python, "own_python": sys.executable}

    def filled(command):
        for name, value in places.items():
            command = command.replace(f"{{{name}}}", str(value))
        return command

    if workload.prepare:
        measure(filled(workload.prepare), 1)
    seconds, memory, output = measure(filled(workload.command), arguments.repeat + 2)
    answer = workload.answer and workload.answer(output)
    results[workload.name] = workload, seconds, answer
    ours, others = f"| {workload.name} | {seconds:.2f} | {memory:.0f} |", []
    for name, command in ({} if arguments.no_peers else workload.peers).items():
        their_seconds, their_memory, output = measure(filled(command), arguments.repeat)
        check(f"{workload.name}, {name}", answer, list(map(float, output.split())))
        others.append(f" {name} | {their_seconds:.2f} | {their_memory:.0f} | {their_seconds / seconds:.1f}× |")
    if workload.baseline in results:
        base, base_seconds, base_answer = results[workload.baseline]
        if answer and base.data == workload.data:
            check(workload.name, answer, base_answer)
        others.append(f" lmcli, {base.name} | {base_seconds:.2f} | | takes {seconds / base_seconds:.1f}× as long |")
    return [("| | | |" if at else ours) + other for at, other in enumerate(others or [" | | | |"])]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "lmcli-benchmarks")
    parser.add_argument("--python", default=sys.executable, help="a Python with statsmodels, pyarrow and polars")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    arguments.data.mkdir(exist_ok=True)
    every = [*workloads.ALL, *mixed_workloads.ALL, *panel_workloads.ALL, *result_workloads.ALL, *scaling_workloads.ALL]
    chosen = [each for each in every if not arguments.words or any(word in each.name for word in arguments.words)]
    for workload in chosen:
        datasets.file(workload.data, arguments.data)
    os.sync()
    print("| Work | s | MB | Against | s | MB | Speed-up |\n|---|--:|--:|---|--:|--:|--:|")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for workload in chosen:
            print(*lines(workload, arguments, scratch, results), sep="\n", flush=True)


if __name__ == "__main__":
    main()
