"""The version of this package. A test holds it equal to that in pyproject.toml."""

VERSION = "0.3.0"
