"""A short digest that tells one value from another. It has no key, so it hides nothing."""

# This is `hashlib.blake2b`. Importing `hashlib` would load OpenSSL, which costs each proxy 5 MB.
from _blake2 import blake2b


def digest_of(data: bytes, size: int = 32) -> str:
    """Return a digest of `size` bytes, in hex."""
    return blake2b(data, digest_size=size).hexdigest()
