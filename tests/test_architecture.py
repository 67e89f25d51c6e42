import ast
import os

import pytest
from helpers import DATA, ROOT, process

ORDER = [
    "frozen",
    "errors",
    "limits",
    "core",
    "formula",
    "data",
    "design",
    "estimators",
    "inference",
    "analysis",
    "report",
    "render",
    "cli",
]
# The first stage that may know each library.
LIBRARIES = {"pyarrow": "data", "distributed": "data", "click": "render", "rich": "render", "matplotlib": "render"}


def imports(stage):
    for path in (ROOT / "lmcli").glob(f"{stage}/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)


def test_every_folder_has_its_place():
    assert {path.parent.name for path in (ROOT / "lmcli").glob("*/__init__.py")} == set(ORDER[3:])


@pytest.mark.parametrize("stage", ORDER[3:])
def test_imports_run_one_way(stage):
    for file, name in imports(stage):
        package, module, *_ = *name.split("."), ""
        needs = module if package == "lmcli" and module in ORDER else LIBRARIES.get(package, ORDER[0])
        assert ORDER.index(needs) <= ORDER.index(stage), f"{stage}/{file} imports {name}"


def test_a_plain_fit_loads_no_other_feature():
    trace = process("fit", DATA, "-y y -x a b", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    loaded = [line.rpartition("|")[2].strip() for line in trace.splitlines()]
    assert "lmcli.estimators.ols" in loaded
    libraries = ("numpy.f2py", "numpy.testing", "scipy.sparse", "pyarrow.compute", "rich", "matplotlib")
    ours = ("data.typed", "design.absorbed", "design.time.clock", "estimators.mixed", "inference.sandwich")
    assert [name for name in loaded if name.removeprefix("lmcli.").startswith(libraries + ours)] == []
