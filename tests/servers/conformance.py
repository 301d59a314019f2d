"""The conformance server: `conformance.py FLAVOUR LAYOUT [TRANSPORT FD]`.

Under `mcp-otel run`, set UNMODIFIED and it makes no `instrument` call.
"""

import gc
import logging
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import tools
from flavours import FLAVOURS

import mcp_otel

flavour, layout, *http = sys.argv[1:]
logging.getLogger("to_stdout").addHandler(logging.StreamHandler(sys.stdout))


def build(name, instrumented=True, **keywords):
    built = FLAVOURS[flavour](name)
    if layout != "inside":  # There the adapter of mcp 1.x asks the collector for a stream.
        gc.freeze()  # Collecting the SDK's objects would be a fifth of a short run.
    if instrumented and not os.environ.get("UNMODIFIED"):
        assert mcp_otel.instrument(mcp_otel.instrument(built.server), **keywords) is built.server
    for tool in tools.TOOLS:
        built.add(tool)
    return built


def with_mounts():
    """A sub-server mounted directly, and one behind an in-memory client."""
    from fastmcp import FastMCP, server

    parent = build("parent")
    parent.server.mount(build("child", instrumented=False).server, "child")
    far = build("far", instrumented=False).server
    if hasattr(server, "create_proxy"):
        parent.server.mount(server.create_proxy(far), "far")
    else:
        assert hasattr(FastMCP, "as_proxy")
        parent.server.mount(far, "far", as_proxy=True)
    return parent


def traced(app):
    from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware

    return OpenTelemetryMiddleware(app, exclude_spans=["receive", "send"])


def with_bearer_tokens(app):
    """The SDK's own authentication. Behind it, HTTP middleware binds a header."""
    from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
    from mcp.server.auth.provider import AccessToken
    from starlette.middleware.authentication import AuthenticationMiddleware

    class Token(AccessToken):
        subject: str | None = None

    class Verifier:
        async def verify_token(self, token):
            name = token.removeprefix("secret-of-")
            return Token(token=token, client_id=f"{name}-app", scopes=[], subject=f"{name}@x.test")

    async def binding(scope, receive, send):
        if region := dict(scope.get("headers", ())).get(b"x-region"):
            mcp_otel.bind(region=region.decode())
        await app(scope, receive, send)

    return AuthenticationMiddleware(binding, BearerAuthBackend(Verifier()))


def app():
    """Several servers, each mounted under its name in a FastAPI app."""
    from fastapi import FastAPI

    transport = http[0]
    if transport == "sse":
        return build("main").sse()
    servers = {"main": build("main")}
    if layout == "three":
        servers |= {"quiet": build("quiet", bridge="off"), "stock": build("stock", False)}
    stateless, json_response = transport in ("stateless", "workers"), transport == "json"
    apps = {name: server.http(stateless, json_response) for name, server in servers.items()}

    @asynccontextmanager
    async def lifespan(_):
        async with AsyncExitStack() as stack:
            for inner in apps.values():
                await stack.enter_async_context(inner.router.lifespan_context(inner))
            yield

    outer = FastAPI(lifespan=lifespan)
    for name, inner in apps.items():
        outer.mount(f"/{name}", inner)
    return {"traced": traced, "bearer": with_bearer_tokens}.get(layout, lambda app: app)(outer)


def inside_transport():
    """Build the server only once the transport is running."""
    import anyio
    from mcp.server.stdio import stdio_server

    async def main():
        async with stdio_server() as streams:
            await anyio.sleep(0)
            server = build("main").server
            low = getattr(server, "_lowlevel_server", getattr(server, "_mcp_server", server))
            await low.run(*streams, low.create_initialization_options())

    anyio.run(main)


if __name__ == "__main__":
    if http:
        import uvicorn

        target = "conformance:app" if http[0] == "workers" else app
        workers = 2 if http[0] == "workers" else None
        uvicorn.run(
            target, factory=True, fd=int(http[1]), workers=workers, timeout_graceful_shutdown=1
        )
    elif layout == "inside":
        inside_transport()
    else:
        print("printed before serving")
        (with_mounts() if layout == "mounts" else build("main")).stdio()
