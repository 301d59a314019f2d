"""Settings, names, limits and protocol constants. Nothing here has an effect on the process."""
