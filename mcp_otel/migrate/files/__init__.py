"""Find Python files, parse them, and write or show their changes."""
