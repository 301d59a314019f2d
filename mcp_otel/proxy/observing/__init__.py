"""The adapter for a server in another process, which is seen only through its messages."""
