"""The one owner of what this package does to the process."""
