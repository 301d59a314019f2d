"""Write, prune and read the history's files."""
