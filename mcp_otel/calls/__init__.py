"""The life of one MCP request, for a server, a client and the proxy.

    adapter -> Message -> Call -> handler -> Ending -> record(call, ending)

Read `message`, `call`, `ending` and `record`, in that order. `server` and `client` hold what only
one side does. The proxy serves its requests as a server does.
"""
