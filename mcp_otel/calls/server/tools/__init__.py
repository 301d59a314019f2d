"""The tools that a server offers, and what goes wrong in their use."""
