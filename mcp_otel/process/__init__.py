"""All that this package does to the process: streams, signals, fork, exit and patches."""
