"""Every format that is read. A file's first bytes tell its format; extensions only tell a file from a term."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    extensions: str
    signature: bytes
    # What opens an `Input` of this format as a `DataFile`. It is imported only when needed.
    reader: str = ""


# The first that matches decides.
FORMATS = {
    "Parquet": Format("parquet", rb"PAR1\x15|PARE.{0,3}\0", "lmcli.data.typed.parquet:ParquetFile"),
    "workbook": Format(
        "xlsx xlsm xlsb xls ods", rb"PK\x03\x04|\xd0\xcf\x11\xe0", "lmcli.data.typed.workbook:open_sheet"
    ),
    "Stata": Format("dta", rb"<stata_dta>|[h-s][\x01\x02]\x01", "lmcli.data.typed.labelled:LabelledFile"),
    "SPSS": Format("sav zsav", rb"\$FL[23]@|\x1c\0{7}ENCRYPTEDSAV", "lmcli.data.typed.labelled:LabelledFile"),
    "SAS": Format("sas7bdat", rb"\0{12}\xc2\xea\x81\x60", "lmcli.data.typed.labelled:LabelledFile"),
    "SAS transport": Format("xpt", rb"HEADER RECORD\*{7}LIB", "lmcli.data.typed.labelled:LabelledFile"),
    "text": Format("csv tsv txt dat", rb"", "lmcli.data.text.delimited:DelimitedFile"),
    "directory": Format("", rb"(?!)", "lmcli.data.typed.parquet_folder:ParquetFolder"),
}
COMPRESSIONS = {
    "gzip": Format("gz", rb"\x1f\x8b"),
    "bz2": Format("bz2", rb"BZh[1-9]1AY"),
    # It may open with a skippable frame, as pzstd's files do.
    "zstd": Format("zst", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": Format("xz", rb"\xfd7zXZ"),
    "zip": Format("zip", rb"PK\x03\x04|PK\x05\x06"),
}
SIGNATURE_BYTES = 24


def recognised(start: bytes, among: dict[str, Format]) -> str | None:
    return next((name for name, each in among.items() if re.match(each.signature, start)), None)


def has_data_extension(path: str) -> bool:
    stem, _, extension = path.lower().rpartition(".")
    return bool(stem) and any(extension in each.extensions.split() for each in (FORMATS | COMPRESSIONS).values())
