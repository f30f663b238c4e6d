"""Checks what users pass and encodes it for the compiled core."""
