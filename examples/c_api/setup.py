"""Builds the two examples: python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import Extension, setup

import cnb

include = [cnb.get_include()]
cython = Extension("spam_scores", ["spam_scores.pyx"], include_dirs=include)
plain = Extension("evaluate", ["evaluate.c"], include_dirs=include)
setup(ext_modules=[*cythonize([cython], include_path=include, build_dir="build"), plain])
