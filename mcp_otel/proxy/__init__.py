"""Observe a stdio server that runs in another process."""
