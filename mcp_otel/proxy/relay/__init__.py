"""JSON-RPC over the pipes of a child process."""
