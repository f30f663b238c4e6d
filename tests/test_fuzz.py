"""A few rounds of each fuzzer. What they have found is tested beside the code that was at fault."""

from importlib import import_module

import numpy as np
import pytest
from fuzz import FUZZERS


@pytest.mark.parametrize("name", FUZZERS)
def test_a_few_rounds(name, tmp_path):
    run = import_module(f"fuzz.{name}").run
    outcomes = {run(np.random.default_rng(seed), tmp_path) for seed in range(400)}
    assert name != "loader" or outcomes == {False, True}
