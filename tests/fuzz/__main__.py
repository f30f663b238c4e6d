import argparse
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from importlib import import_module
from itertools import count
from pathlib import Path

import numpy as np

sys.path[0] = str(Path(__file__).resolve().parents[1])
from fuzz import FUZZERS  # noqa: E402

parser = argparse.ArgumentParser(description="Runs one fuzzer. Each round is its own seed.")
parser.add_argument("fuzzer", choices=FUZZERS)
parser.add_argument("--seconds", type=float, default=10, help="of CPU time; 0 runs one round")
parser.add_argument("--first", type=int, default=0, help="the round to start from")
options = parser.parse_args()

run, faults = import_module(f"fuzz.{options.fuzzer}").run, Counter()
warnings.simplefilter("error")
# That is how a failed bounds check shows in a function that cannot raise.
sys.unraisablehook = lambda failure: faults.update([f"{failure.exc_value!r} in round {seed}"])
began = time.process_time()
with tempfile.TemporaryDirectory() as folder:
    for seed in count(options.first):
        print(f"round {seed}", end="\r", flush=True)  # a sanitizer ends the process without notice
        try:
            run(np.random.default_rng(seed), Path(folder))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {place.filename}:{place.lineno}"
            if fault not in faults:
                print(f"round {seed} failed\n{traceback.format_exc()}", flush=True)
            faults[fault] += 1
        if time.process_time() - began >= options.seconds:
            break
rounds, cpu = seed + 1 - options.first, time.process_time() - began
print(f"{rounds:,} rounds in {cpu:.0f} s of CPU time; faults: {dict(faults) or 'none'}")
sys.exit(bool(faults))
