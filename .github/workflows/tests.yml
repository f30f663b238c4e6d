name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: Every instruction set, style and types
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  platforms:
    name: ${{ matrix.os }}, Python ${{ matrix.python }} ${{ matrix.numpy }} ${{ matrix.cc }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", numpy: "numpy==1.26.0 pyarrow==17.0.0" }
          - { os: ubuntu-latest, python: "3.12", cc: clang }
          - { os: ubuntu-latest, python: "3.14t" }
          - { os: ubuntu-24.04-arm, python: "3.13" }
          - { os: macos-latest, python: "3.14" }
          - { os: windows-latest, python: "3.13" }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.cc
        run: echo "CC=${{ matrix.cc }}" >> "$GITHUB_ENV"
      - run: python .ci/install_test_packages.py ${{ matrix.numpy }}
      - run: python -m pip install -e .
      - run: pytest --skip-missing

  emulated:
    name: Vector code on other processors
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - run: sudo apt-get update && sudo apt-get install -y gcc-aarch64-linux-gnu qemu-user
      - name: NEON
        run: CC="aarch64-linux-gnu-gcc -static" .ci/kernels qemu-aarch64
      - name: x86-64 without AVX
        run: .ci/kernels qemu-x86_64 -cpu Nehalem
      - name: x86-64 with AVX but not AVX2
        run: .ci/kernels qemu-x86_64 -cpu SandyBridge
