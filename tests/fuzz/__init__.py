"""Seeded fuzzers. Each module's `run(rng, folder)` makes one input, and raises if it finds a fault.

.ci/sanitize python tests/fuzz tokeniser --seconds 600
"""

FUZZERS = ["tokeniser", "loader", "sparse_matrices"]
