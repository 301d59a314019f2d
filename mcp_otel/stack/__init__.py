"""The files of the observability stack, and how `stack init` writes them to a user's folder."""
