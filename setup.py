"""Compiles each src/NAME.pyx into the extension module cnb._core.NAME."""

import os
import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "freethreading_compatible": True,
}

# Fused multiply-adds are written out where wanted, so that results do not vary by compiler.
FLAGS = ["/O2", "/std:c11"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]

UNICODE_TABLES = runpy.run_path("src/tokens/unicode_tables.py")["write_header"]()


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path("src").glob(pattern))


def extension(source: str) -> Extension:
    name = Path(source).stem
    # The C files in src/NAME/ belong to the module NAME.
    return Extension(
        f"cnb._core.{name}",
        [source, *files(f"{name}/*.c")],
        depends=files(f"{name}/*.h") + files(f"{name}/*.py"),
        include_dirs=["src", UNICODE_TABLES],
        extra_compile_args=FLAGS,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in files("*.pyx")],
        compiler_directives=DIRECTIVES,
        include_path=["."],
        build_dir="build/cython",
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
