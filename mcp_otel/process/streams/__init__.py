"""The process's stdout and stderr."""
