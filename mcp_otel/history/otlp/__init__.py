"""Receiving, decoding and probing OTLP."""
