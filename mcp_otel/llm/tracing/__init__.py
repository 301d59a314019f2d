"""Spans for the calls that a server makes with a provider's own client."""
