"""A request that a server receives, from its arrival to its response."""
