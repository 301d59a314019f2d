"""Calls to an LLM provider: their spans, tokens and cost."""
