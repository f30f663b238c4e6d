"""Takes a fitted model to C: the description that both ways share, and the export."""
