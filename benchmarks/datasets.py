"""Seeded data for the benchmarks: correlated normal columns with unequal means and scales, six decimals."""

import gzip
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

_BATCH_VALUES = 4_000_000


def batches(rows, columns, signals=None, factors=None, extra=None):
    """Neighbouring columns correlate at 0.5. The first `signals` of them move y."""
    random = np.random.default_rng(columns)
    means, scales = random.uniform(-50, 150, columns), np.exp(random.uniform(0, 3, columns))
    slopes = random.uniform(0.2, 1, columns) / scales * (np.arange(columns) < (signals or columns))
    effects = {name: random.normal(size=levels) for name, levels in (factors or {}).items()}
    size = _BATCH_VALUES // columns
    for start in range(0, rows, size):
        count = min(size, rows - start)
        x = random.normal(size=(columns, count))
        for at in range(1, columns):
            x[at] = 0.5 * x[at - 1] + 0.75**0.5 * x[at]
        x = (x * scales[:, None] + means[:, None]).round(6)
        table = {"y": slopes @ x + random.normal(size=count)} | {f"x{at + 1}": x[at] for at in range(columns)}
        for name, effect in effects.items():
            codes = random.integers(len(effect), size=count)
            table["y"] += effect[codes]
            table[name] = pa.array([f"{name}{code}" for code in range(len(effect))]).take(codes)
        table["y"] = table["y"].round(6)
        yield pa.table(table | (extra(table, start, random) if extra else {}))


def write(path, tables, quoting="none"):
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            if not number:
                file.write(",".join(table.column_names).encode() + b"\n")
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style=quoting))


def plain(*shape, quoting="none", **settings):
    return lambda path, folder: write(path, batches(*shape, **settings), quoting)


def _others(table, start, random):
    count = len(table["y"])
    return {
        "w": random.uniform(0.5, 2, count).round(3),
        "total": (table["x1"] + table["x2"]).round(6),
        "stamp": 1_790_000_000 + start + np.arange(count),
        "year": random.integers(1990, 2026, count),
    }


def _dated(table, start, random):
    """200,000 firms by 10 years, and days scattered over ten years."""
    rows = start + np.arange(len(table["y"]))
    days = np.datetime64("2015-01-01") + random.integers(3650, size=len(rows))
    return {"firm": rows // 10, "year": 2010 + rows % 10, "date": days}


def _gaps(table, start, random):
    return {name: pa.array(values, mask=random.random(len(values)) < 0.1) for name, values in table.items()}


def _scientific(table, start, random):
    return {name: values * np.pi * 1e-12 for name, values in table.items()}


def _whole(table, start, random):
    return {name: (values * 10).astype(int) for name, values in table.items()}


def _derived(convert, path, folder):
    with file("tall.csv", folder).open("rb") as source:
        convert(source, path)


def _gzip(source, path):
    with gzip.open(path, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)


def _commas(source, path):
    with path.open("wb") as target:
        while data := source.read(2**24):
            target.write(data.translate(bytes.maketrans(b",.", b";,")))


def _parquet(source, path):
    parquet.write_table(csv.read_csv(source), path)


def _saved_by_r(call, path, folder):
    script = f"paths <- commandArgs(TRUE); d <- read.csv(paths[1], stringsAsFactors = TRUE); {call}(d, paths[2])"
    subprocess.run(["Rscript", "-e", script, file("short.csv", folder), path], check=True)


def _parts(path, folder):
    path.mkdir()
    whole = pa.concat_tables(batches(1_000_000, 20))
    for number in range(500):
        write(path / f"{number:03}.csv", [whole.slice(2000 * number, 2000)])


MAKERS = {
    "tiny.csv": plain(200, 5, factors={"g": 3}),
    "tall.csv": plain(2_000_000, 20),
    "taller.csv": plain(20_000_000, 20),
    "wide.csv": plain(50_000, 500),
    "factors.csv": plain(1_000_000, 5, factors={"g": 200, "h": 20}),
    "levels.csv": plain(1_000_000, 5, factors={"g": 2000, "k": 1000, "h": 20, "m": 10}),
    "clusters.csv": plain(2_000_000, 20, factors={"c": 100_000}),
    "others.csv": plain(2_000_000, 20, extra=_others),
    "dated.csv": plain(2_000_000, 20, factors={"h": 4}, extra=_dated),
    "select.csv": plain(100_000, 40, signals=10),
    "many.csv": plain(150_000, 300),
    "gaps.csv": plain(2_000_000, 20, extra=_gaps),
    "quoted.csv": plain(2_000_000, 20, factors={"h": 20}, quoting="all_valid"),
    "scientific.csv": plain(1_000_000, 20, extra=_scientific),
    "whole.csv": plain(4_000_000, 20, extra=_whole),
    "tall.csv.gz": partial(_derived, _gzip),
    "commas.csv": partial(_derived, _commas),
    "tall.parquet": partial(_derived, _parquet),
    "parts": _parts,
    "short.csv": plain(200_000, 10, factors={"g": 5}),
    "short.xlsx": partial(_saved_by_r, "writexl::write_xlsx"),
    "short.dta": partial(_saved_by_r, "haven::write_dta"),
}


def file(name, folder):
    """Made once, and kept in the folder."""
    path = Path(folder) / name
    if not path.exists():
        unfinished = path.with_name(f"unfinished-{name}")
        MAKERS[name](unfinished, folder)
        unfinished.rename(path)
    return path
