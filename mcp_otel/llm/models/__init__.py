"""Calls to the server's own models, for `generate` and for sampling."""
