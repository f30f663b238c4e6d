"""Cross-validation and parameter search, from statistics that are counted once."""
