"""Settings, names, protocol constants and redaction. Nothing here changes the process."""
