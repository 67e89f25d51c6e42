"""Parquet's own types and checks."""

import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import FIXTURES, answer, assert_same, close, column, lmcli, table
from pyarrow import parquet

from lmcli.data.dataset import Dataset
from lmcli.data.source import Source

X = list(range(24))
Y = [at * at % 11 + 0.5 for at in X]
IDS = [uuid.UUID(int=(at % 6 + 1) * 0xFEDCBA9876543210F1E2D3C4B5A6978) for at in X]
UUIDS = pa.array([each.bytes for each in IDS], pa.binary(16))


def write(path="d.parquet", **columns):
    parquet.write_table(pa.table({"y": Y, **columns}), path, row_group_size=10)
    return path


def test_a_flipped_bit_is_noticed():
    settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    parquet.write_table(pa.table({"y": Y, "x": X}), "d.parquet", write_page_checksum=True, **settings)
    data = bytearray(Path("d.parquet").read_bytes())
    data[data.index(pa.array(Y).buffers()[1].to_pybytes()[:64]) + 6] ^= 16
    Path("d.parquet").write_bytes(data)
    assert "damaged" in lmcli("fit d.parquet -y y").err


def test_durations_are_seconds():
    micro = write("a.parquet", x=pa.array([at * 10**6 for at in X], pa.duration("us")))
    nano = write("b.parquet", x=pa.array([at * 10**9 for at in X], pa.duration("ns")))
    assert_same(answer("fit -y y", micro, nano), answer("fit -y y", stdin=table(y=Y * 2, x=X * 2)))


def test_a_model_of_format_1_still_reads_durations_in_ticks():
    others = {"a": X, "c": X, "group": ["east"] * 24}
    kept = answer("predict", FIXTURES / "model-v1.json", write(b=pa.array(X, pa.duration("ms")), **others))
    plain = answer("predict", FIXTURES / "model-v1.json", stdin=table(b=X, **others))
    assert column(kept["rows"], "fitted") == close(column(plain["rows"], "fitted"))


@pytest.mark.parametrize("levels", [["4", "6", "8"], [4, 6, 8]])
def test_a_categorical_is_a_factor(levels):
    Path("first.csv").write_bytes(table(y=Y, g=levels * 8))
    write(g=pa.array(levels * 8).dictionary_encode())
    assert_same(answer("fit first.csv d.parquet -y y"), answer("fit first.csv first.csv -y y --factor g"))


ODD = {
    "uuid": (pa.ExtensionArray.from_storage(pa.uuid(), UUIDS), str(IDS[1])),
    "128 bits": (UUIDS, str(IDS[1])),
    "decimal": (pa.array([Decimal(10**37 + at) for at in X], pa.decimal128(38, 0)), str(10**37 + 1)),
    "list": (pa.array([[at, 2] for at in X]), "[1, 2]"),
    "struct": (pa.array([{"a": at} for at in X]), '{"a": 1}'),
    "bytes": (pa.array([b"\xff\x00"] * 24, pa.binary(2)), "ff00"),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_unused_column_may_hold_anything(kind):
    cells, second = ODD[kind]
    parquet.write_table(pa.table([cells, Y, X, cells[::-1]], names=["odd", "y", "x", "odd"]), "d.parquet")
    answer("fit d.parquet -y y -x x --save m.json")
    for command in ("predict m.json", "diagnose -y y -x x --rows -"):
        result, clean = lmcli(command, "d.parquet"), lmcli(command, stdin=table(y=Y, x=X))
        assert column(result.rows, "fitted") == column(clean.rows, "fitted")
        assert result.out.splitlines()[2].replace('""', '"').lstrip('"').startswith(second)


def test_a_uuid_names_clusters_and_rows():
    write(x=X, id=ODD["uuid"][0])
    Path("d.csv").write_bytes(table(y=Y, x=X, id=IDS))
    assert_same(answer("fit d.parquet -y y --cluster id"), answer("fit d.csv -y y --cluster id"))
    write(y=[*Y[:-1], 500.0], x=X, id=ODD["uuid"][0])
    assert str(IDS[-1]) in str(answer("diagnose d.parquet -y y --id id"))


@pytest.mark.parametrize("distinct", [1, 6000])
def test_long_texts_are_read_a_few_rows_at_a_time(distinct):
    parquet.write_table(pa.table({"note": [f"{at % distinct:2000}" for at in range(6000)]}), "d.parquet")
    (file,) = Dataset(Source(("d.parquet",)), []).files
    sizes = [rows.columns[0].nbytes for _, _, rows in file.chunks(2**22, [0])]
    assert (sum(sizes), max(sizes) < 5e6) == (close(6000 * 2004, 2), True)
