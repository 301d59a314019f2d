"""Translate each SDK's requests for `calls`. An adapter only describes, and `calls` decides."""
