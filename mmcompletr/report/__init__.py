"""Showing a result to a person."""
