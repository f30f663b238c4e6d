"""How a column is distributed within a class: one file for each way, named in registry.py."""
