# Only other extension modules use this one.
