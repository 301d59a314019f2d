"""The life of a request, in either direction, whichever SDK or wire it came by."""
