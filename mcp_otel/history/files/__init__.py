"""The history's files: writing, pruning and reading."""
