"""The report: what the history says of a stretch of time, as text, as JSON and as a page."""
