"""A file as people really save it gives the same result as the clean one."""

import bz2
import gzip
import re
import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import PENGUINS, answer, assert_same, close, codes, column, lmcli, table
from pyarrow import csv, parquet

CLEAN = PENGUINS.read_text().replace("Adelie", "Adélie").replace(",18.7,", ",-18.7,")
HEADER, *ROWS = CLEAN.splitlines()
MODEL = "-y mass -x bill_depth flipper species sex"


def each_line(change, header=True):
    return "".join(f"{line}\n" for line in [change(HEADER) if header else HEADER, *map(change, ROWS)])


def semicolons(text):
    return text.replace(",", ";")


def arrow_table():
    return csv.read_csv(pa.BufferReader(CLEAN.encode()), convert_options=csv.ConvertOptions(strings_can_be_null=True))


def as_parquet():
    file = pa.BufferOutputStream()
    parquet.write_table(arrow_table(), file, row_group_size=100)
    return file.getvalue().to_pybytes()


FORMS = {
    "semicolons": semicolons(CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "".join(line + ("\n", "\r\n", "\r")[at % 3] for at, line in enumerate([HEADER, *ROWS])),
    "no last line end": CLEAN.rstrip(),
    "BOM": "\ufeff" + CLEAN,
    "all quoted": "\ufeff" + each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded": each_line(lambda line: " " + line.replace(",", " ,  ") + "\u00a0"),
    "quotes after spaces": each_line(lambda line: re.sub(r",([a-z]+),", r', "\1",', line)),
    "upper-case header": CLEAN.replace(HEADER, HEADER.upper()),
    "blank lines": "\n\n" + each_line(lambda line: line + "\n"),
    "lines of spaces": each_line(lambda line: line + "\n  \t"),
    "bare separators": CLEAN.replace("2008\n", "2008\n,,,,,,,\n") + ",,\n,,,,,,,\n",
    "separator ends each line": each_line(lambda line: line + ","),
    "separator ends each row": each_line(lambda line: line + ",", header=False),
    "separator ends the header": CLEAN.replace(HEADER, HEADER + ","),
    "quoted newlines": CLEAN.replace("Dream", '"Dr""e,\r\n\nam"'),
    "inch marks": CLEAN.replace("Dream", 'Dream 5"'),
    "index column": f",{HEADER}\n" + "".join(f"{at},{row}\n" for at, row in enumerate(ROWS)),
    "row names": f"{HEADER}\n" + "".join(f'"{at}",{row}\n' for at, row in enumerate(ROWS)),
    "sep line": "sep=;\n" + semicolons(CLEAN),
    "title": 'Penguins by mass, "Palmer\n2007;2009\n\n' + CLEAN,
    "comments": "# mass, flipper\n# in g, mm\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "decimal commas": semicolons(CLEAN).replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "commas in an unused column": semicolons(CLEAN).replace(";2007", ";1,2"),
    "padded with NULs": CLEAN.replace(",male,2009", ",male\0\0,2009"),
    "typographic minus": CLEAN.replace("-", "−"),
    "plus signs and exponents": CLEAN.replace(",3750,", ",+3.75E3,"),
    "two compositions": CLEAN.replace("Adélie,Dream", unicodedata.normalize("NFD", "Adélie,Dream")),
    "anything in unused columns": CLEAN.encode().replace(b"Dream", b"#REF! \xff\x00").replace(b",2008", b",1 Jan"),
    "gzip": gzip.compress(CLEAN[:5000].encode()) + gzip.compress(CLEAN[5000:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "parquet": as_parquet(),
}


def results(data, options="", block_bytes=None):
    """Of fit, diagnose --rows and predict, without the input's own cells."""
    Path("data").write_bytes(data.encode() if isinstance(data, str) else data)
    fit = answer("fit data --save m.json", MODEL, options, block_bytes=block_bytes)
    rows = lmcli("diagnose --rows -", MODEL, options, stdin=Path("data").read_bytes(), block_bytes=block_bytes).rows
    predicted = lmcli("predict m.json data", options, block_bytes=block_bytes).rows
    per_row = [
        float(row[name] or 0) for each, name in ((rows, "cooks_distance"), (predicted, "pred_low")) for row in each
    ]
    return [fit["summary"], fit["coefficients"], codes(fit), per_row]


@pytest.mark.parametrize("block_bytes", [None, 700])
@pytest.mark.parametrize("form", FORMS)
def test_same_as_the_clean_file(form, block_bytes):
    assert_same(results(FORMS[form], block_bytes=block_bytes), results(CLEAN))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (gzip.compress(CLEAN.encode("cp1252")), "--encoding cp1252"),
        ("mass,flipper\nbill_depth,flipper,species,sex,mass\n" + CLEAN, "--skip 2"),
        (re.sub(r";(\d)(\d{3});", r";\1.\2;", semicolons(CLEAN).replace(".", ",")), "--thousands ."),
        (re.sub(r",(\d)(\d{3}),", r',"\1,\2",', CLEAN), "--thousands ,"),
        (re.sub(r",(\d)(\d{3}),", ",\\1\u202f\\2,", CLEAN), "--thousands ' '"),
        (CLEAN.replace(",NA,NA,NA,NA,", ",-9,-9.0,-9,?,").replace("NA", "?"), "--na -9 '?'"),
        (CLEAN.replace(",", "!"), "--delimiter '!'"),
    ],
    ids=range(8),
)
def test_same_once_declared(data, options):
    assert_same(results(data, options, block_bytes=900), results(CLEAN))


@pytest.mark.parametrize("form", ["index column", "row names", "separator ends each line"])
def test_unnamed_columns_are_left_out_of_the_dot(form):
    assert answer("fit -y mass", stdin=FORMS[form].encode()) == answer("fit -y mass", stdin=CLEAN.encode())


def test_stacked_files_are_matched_by_name():
    Path("a.csv").write_text("\n".join([HEADER, *ROWS[:100]]))
    Path("b.csv").write_text(HEADER + "\n")
    Path("c.tsv").write_text("\n".join("\t".join(line.split(",")[::-1]) for line in [HEADER, *ROWS[100:200]]))
    parquet.write_table(arrow_table()[200:], "d.parquet")
    whole = answer("fit --save m.json", MODEL, stdin=CLEAN.encode())
    assert_same(answer("fit a.csv b.csv c.tsv d.parquet", MODEL), whole)
    assert lmcli("predict m.json a.csv b.csv c.tsv").rows == lmcli("predict m.json", stdin=CLEAN.encode()).rows[:200]


def test_no_header():
    result = answer("fit --no-header -y V6 -x V5", stdin="\n".join(ROWS).encode())
    assert result["summary"]["rss"] == answer("fit", PENGUINS, "-y mass -x flipper")["summary"]["rss"]


def test_no_header_loses_no_row_or_column():
    result = answer("fit --no-header -y V2 -x V3", stdin=b"# a comment\n#1,1,\n#2,2,1\n#3,4,2\n#4,3,5\n")
    assert (result["summary"]["n"], result["summary"]["n_dropped"]) == (3, 1)


def test_true_and_false_are_one_and_zero():
    flags = [at % 3 == 0 for at in range(12)]
    words, digits = (table(x=range(12), flag=values) for values in (flags, list(map(int, flags))))
    for model in ("-y x -x flag", "-y flag -x x"):
        assert column(answer("fit", model, stdin=words)["coefficients"], "t") == close(
            column(answer("fit", model, stdin=digits)["coefficients"], "t")
        )


LATE = {
    "padded codes": (["100", "200"] * 300 + ["007"] * 2, ["x[100]", "x[200]"]),
    "text after gaps": ([""] * 600 + ["a", "b"] * 2, ["x[b]"]),
    "a number among words": (["a", "b"] * 300 + ["911"] * 2, ["x[a]", "x[b]"]),
    "words after a number": (["911"] * 200 + ["a", "b"] * 300, ["x[a]", "x[b]"]),
    "a padded number among decimals": (["1.5", "2"] * 300 + ["07"], ["x"]),
    "classes": (["1A", "2B"] * 300, ["x[2B]"]),
    "ranges": (["18-24", "65+"] * 300, ["x[65+]"]),
    "None is a level": (["Some", "None"] * 300, ["x[Some]"]),
}


@pytest.mark.parametrize("case", LATE)
def test_every_cell_counts_towards_a_columns_kind(case):
    cells, names = LATE[case]
    result = answer("fit -y y", stdin=table(y=[at % 7 for at in range(len(cells))], x=cells), block_bytes=500)
    assert column(result["coefficients"], "term")[1:] == names


def test_a_decimal_comma_first_seen_late():
    rows = "".join(f"{at % 7};{at}\n" for at in range(600))
    commas, points = (answer("fit -y y", stdin=f"y;x\n{rows}2{mark}5;1\n".encode(), block_bytes=500) for mark in ",.")
    assert_same(commas, points)


def test_thousandths_are_decimals_where_no_comma_says_otherwise():
    assert answer("fit -y y -x 1", stdin=b"y;x\n1.050;1\n1.150;2\n")["coefficients"][0]["estimate"] == close(1.1)


@pytest.mark.parametrize("twin", ["Male", "male.", "ｍａｌｅ"])
def test_levels_that_look_alike_get_a_warning(twin):
    result = answer("fit", MODEL, stdin=CLEAN.replace(",male,2009", f",{twin},2009").encode())
    assert "similar_levels" in codes(result)


@pytest.mark.parametrize("block_bytes", [None, 1, 60])
def test_two_stray_quotes_get_a_warning(block_bytes):
    notes = ["ok"] * 20
    data = (
        table(y=[at % 7 for at in range(20)], x=range(20), note=notes)
        .replace(b"5,ok", b'5,"big', 1)
        .replace(b",9,ok", b',9,pipe 2"')
    )
    (warning,) = answer("fit -y y -x x", stdin=data, block_bytes=block_bytes)["warnings"]
    assert re.search("line 7.*line 11", warning["message"])


@pytest.mark.parametrize(("spelling", "odd"), [("{}", "7.0"), ("id{}", " id7 "), ("id{}", "NA"), ("{}", "")])
def test_many_clusters_are_cleaned_like_a_few(spelling, odd):
    ids = [spelling.format(at % 1500) for at in range(3000)]
    columns = {"y": [at * at % 11 for at in range(3000)], "x": [at % 13 for at in range(3000)]}
    data = table(**columns, id=[*ids[:7], odd, *ids[8:]])
    whole = answer("fit -y y --cluster id", stdin=data)
    assert (whole["summary"]["n_clusters"], whole["summary"]["n_dropped"]) == (1500, int("7" not in odd))
    assert_same(whole, answer("fit -y y --cluster id", stdin=data, block_bytes=2000))


@pytest.mark.parametrize("kind", [pa.dictionary(pa.int8(), pa.string()), pa.large_string()])
def test_parquet_types(kind):
    columns = arrow_table().to_pydict()
    typed = {
        "mass": pa.array(columns["mass"], pa.int16()),
        "flipper": pa.array([float("nan") if value is None else value for value in columns["flipper"]], pa.float32()),
        "bill_depth": pa.array([value and str(value) for value in columns["bill_depth"]]).cast(pa.decimal128(4, 1)),
        "species": pa.array(columns["species"], kind),
        "sex": pa.array(columns["sex"], kind),
        "day": pa.array(columns["year"], pa.int32()).cast(pa.date32()),
    }
    parquet.write_table(pa.table(typed), "d.parquet")
    assert_same(results(Path("d.parquet").read_bytes()), results(CLEAN))
    assert "day in days since 1970-01-01" in " ".join(lmcli("fit d.parquet -y mass").out.split())
