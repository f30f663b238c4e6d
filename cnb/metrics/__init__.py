"""Judges predictions: confusion counts, ranking and the quality of probabilities."""
