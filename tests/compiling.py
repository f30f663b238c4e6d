"""Runs the machine's C and C++ compilers, strictly."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

COMPILERS = {"c": ("CC", "cc", "-std=c99"), "c++": ("CXX", "c++", "-std=c++11")}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def compile_as(language, *arguments):
    variable, default, standard = COMPILERS[language]
    compiler = shlex.split(os.environ.get(variable, default))
    if sys.platform == "win32" or not shutil.which(compiler[0]):
        pytest.skip(f"there is no {language} compiler that takes GCC's options")
    command = [*compiler, standard, *STRICT, "-x", language, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
