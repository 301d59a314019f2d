"""Make records of the server's stderr, and of the text on its stdout that is not JSON-RPC."""
