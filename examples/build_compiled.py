"""Builds `compiled.pyx` against the installed pyboost, for the tests and the benchmarks."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path


def build(folder):
    source = shutil.copy(Path(__file__).with_name("compiled.pyx"), folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "--quiet", source]
    subprocess.run(command, cwd=folder, check=True)
    sys.path.append(str(folder))
    return importlib.import_module("compiled")
