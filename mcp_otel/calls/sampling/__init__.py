"""Requests from a server for a completion: policy, exchanges and prompt flags."""
