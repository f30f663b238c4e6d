name: Sanitizers

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  sanitizers:
    name: AddressSanitizer, UBSan and bounds checks
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python .ci/install_test_packages.py
      - run: .ci/sanitize
      - run: CNB_SIMD=baseline .ci/sanitize
