"""Naive Bayes for tables and text."""
