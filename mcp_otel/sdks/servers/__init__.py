"""One module for each SDK, named after the SDK's top-level package. That registers it.

A module has:

- `SERVER_CLASSES`, the server class that each of the SDK's modules defines;
- `attach(server)`, which returns the `Server`, or None once `patches` has said why it cannot;
- optionally `ERRORS`, which says what the SDK means by its exceptions and phrases.

It describes each request as a `Message`, passes `Call(message)` with the handler to
`calls.server.serving.serve`, and sends the SDK's log calls to
`calls.server.outgoing.to_client.log`. `test_a_new_sdk_is_one_file` has a whole adapter.
"""
