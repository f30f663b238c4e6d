"""The scoring model, which is plain data, and the loops that run rows through it."""
