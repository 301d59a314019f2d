"""Find a blocked event loop or a request that hangs, and where its code is."""
