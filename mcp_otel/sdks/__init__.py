"""Translate an SDK's requests for `server.serving`. An adapter decides nothing."""
