"""One module for each SDK, named after the SDK's top-level package. Being here registers it.

It has `SERVER_CLASSES`, the class that each of the SDK's modules defines for a server, and
`attach(server)`, which returns the `Server`, or None once `patches` has said why it cannot.
"""
