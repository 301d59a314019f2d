"""What a server sends to its client while it serves: log messages and requests of its own."""
