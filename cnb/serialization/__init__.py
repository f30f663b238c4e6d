"""Documents of typed values and arrays, and the archive that holds them. It knows no model."""
