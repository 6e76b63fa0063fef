"""Data moves one way, and imports point the same way."""

import ast
import re
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"

# Each may use only those before it.
PYTHON = """
    _core cython_api _settings _stump _intake _flat _display _one_row tree _file _export _import
    _fitted callbacks _training _dask _base _restoring _booster articles engine imported loading
    cross_validation tuning plot reference __init__
""".split()  # noqa: SIM905
CPP = ["runtime", "data", "model", "loss", "predict", "articles", "grow", "bindings"]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pyboost"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_python_imports_point_one_way():
    uses = {
        (path.relative_to(SOURCE).parts[1].removesuffix(".py"), part)
        for path in SOURCE.glob("pyboost/**/*.py")
        for part in imported_parts(path)
    }
    assert len(uses) > 50
    assert [(user, used) for user, used in uses if PYTHON.index(used) > PYTHON.index(user)] == []


def test_cpp_includes_point_one_way():
    uses = {
        (path.parent.name, folder)
        for path in SOURCE.glob("cpp/*/*")
        for folder in re.findall(r'#include "(\w+)/', path.read_text("utf-8"))
    }
    assert len(uses) > 20
    assert [(user, used) for user, used in uses if CPP.index(used) > CPP.index(user)] == []
