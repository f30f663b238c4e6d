"""This module serves other compiled modules only."""
