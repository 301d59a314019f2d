"""A server for conversations, loops and held lines: `talking.py FLAVOUR NAME [FD]`.

With a listening socket, it serves HTTP behind its SDK's authentication, beside a second server.
"""

import asyncio
import gc
import itertools
import logging
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version

from flavours import FLAVOURS
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import mcp_otel

flavour, name, *fd = sys.argv[1:]
log, stdlib = mcp_otel.get_logger("app"), logging.getLogger("shop")
pages, own_handler_got = itertools.count(), []


async def same(ctx, text, n):
    log.info("working")
    return "the same"


async def next_page(ctx, text, n):
    return f"page {next(pages)}"


async def detailed(ctx, text, n):
    await ctx.at("debug", "from ctx")
    log.debug("from get_logger", password="hunter2")
    stdlib.debug("from %s", "stdlib")
    logging.getLogger("httpcore").debug("sending %s", text)
    log.info("shown at once")
    if text == "hang":
        await asyncio.Event().wait()
    return str(1 / n)


async def handled_lines(ctx, text, n):
    return ", ".join(own_handler_got)


async def call_backend(ctx, text, n):
    backend = StdioServerParameters(
        command=sys.executable, args=[__file__, flavour, "backend"], env=dict(os.environ)
    )
    async with stdio_client(backend) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await session.call_tool("same", {})
    return "done"


class OwnHandler(logging.Handler):
    def emit(self, record):
        own_handler_got.append(record.getMessage())


def build(name, **options):
    class Configured(FLAVOURS[flavour]):
        def classes(self):
            kind, context = super().classes()
            return partial(kind, **options), context

    built = Configured(name)
    gc.freeze()
    if not os.environ.get("UNMODIFIED"):
        mcp_otel.instrument(built.server)
    for tool in (same, next_page, detailed, handled_lines, call_backend):
        built.add(tool)
    return built


def protected(name):
    """Return a server's app. It needs the scope `read`, which the token `secret-narrow` lacks."""
    from mcp.server.auth.provider import AccessToken

    class Verifier:
        async def verify_token(self, token):
            if token == "secret-narrow":
                return AccessToken(token=token, client_id="narrow-app", scopes=[])
            return None

    if flavour == "fast":
        from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider

        class Provider(Verifier, InMemoryOAuthProvider):
            load_access_token = Verifier.verify_token

        url_keyword = "issuer_url" if version("fastmcp") == "2.10.0" else "base_url"
        provider = Provider(**{url_keyword: "http://127.0.0.1"}, required_scopes=["read"])
        return build(name, auth=provider).http(True, False)
    if flavour == "high":
        from mcp.server.auth.settings import AuthSettings

        url = "http://127.0.0.1"
        auth = AuthSettings(issuer_url=url, resource_server_url=None, required_scopes=["read"])
        return build(name, auth=auth, token_verifier=Verifier()).http(True, False)

    from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from starlette.middleware.authentication import AuthenticationMiddleware

    manager = StreamableHTTPSessionManager(build(name).server)
    guarded = RequireAuthMiddleware(manager.handle_request, ["read"])
    return AuthenticationMiddleware(guarded, BearerAuthBackend(Verifier()))


def serve_http():
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Mount

    mounts = [Mount(f"/{each}", protected(each)) for each in ("unused", name)]

    @asynccontextmanager
    async def lifespan(_):
        async with AsyncExitStack() as stack:
            for app in (mount.app for mount in mounts if flavour != "low"):
                await stack.enter_async_context(app.router.lifespan_context(app))
            yield

    uvicorn.run(Starlette(routes=mounts, lifespan=lifespan), fd=int(fd[0]), access_log=False)


if fd:
    serve_http()
else:
    stdlib.addHandler(OwnHandler())
    build(name).stdio()
