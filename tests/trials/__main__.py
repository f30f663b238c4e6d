"""Trials that need real signals, much memory or a minute, and so are no part of the suite."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

TRIALS = ["interrupts", "leaks", "limits", "huge"]

parser = argparse.ArgumentParser(description=f"{__doc__} Linux only.")
parser.add_argument("trial", choices=TRIALS)
parser.add_argument("only", nargs="*", help="run the cases whose names have one of these texts")
options = parser.parse_args()

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would count as CPU time and memory
sys.path[0] = str(Path(__file__).resolve().parents[1])
failed = False
for name, case in import_module(f"trials.{options.trial}").CASES.items():
    if any(text in name for text in options.only or [""]):
        passed, findings = case()
        print(f"{'ok  ' if passed else 'FAIL'} {name}: {findings}", flush=True)
        failed |= not passed
sys.exit(failed)
