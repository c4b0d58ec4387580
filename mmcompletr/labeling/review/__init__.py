"""Corrections that were made outside a session, and the events that they come to."""
