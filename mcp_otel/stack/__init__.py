"""The files of the stack: which there are, and how they get into a user's folder."""
