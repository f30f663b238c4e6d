"""The compiled core. Sources are in src/; declarations for C (.pxd) and Python (.pyi) here."""
