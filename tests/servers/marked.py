"""A server whose handlers hand their arguments to libraries, and say nothing of them."""

import logging
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import requests
from flavours import FLAVOURS, MCP_2

httpx = import_module("httpx2" if MCP_2 else "httpx")
API, CLOSED = os.environ["API"], os.environ["CLOSED"]
built = FLAVOURS[sys.argv[1]]("marked")
logging.basicConfig(level="INFO")


@built.add
async def with_httpx(ctx, text, n):
    async with httpx.AsyncClient() as client:
        reply = await client.get(f"{API}/people/{text}/posts", params={"q": text, "page": n})
    reply.raise_for_status()


@built.add
def with_requests(ctx, text, n):
    requests.get(f"{API}/people/{text.upper()}.json", params={"q": text}).raise_for_status()


@built.add
def refused(ctx, text, n):
    session = requests.Session()
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=1))
    session.get(f"{CLOSED}/orders/{n}?q={text}")


@built.add
def no_scheme(ctx, text, n):
    requests.get(text)


@built.add
def logs_the_error(ctx, text, n):
    try:
        httpx.get(f"{API}/wiki/{text.replace(' ', '_')}").raise_for_status()
    except httpx.HTTPError as error:
        logging.getLogger("app").warning(f"no page: {error}")
    return "none"


@built.add
def in_a_pool(ctx, text, n):
    with ThreadPoolExecutor() as pool:
        return str(pool.submit(httpx.get, f"{API}/pooled/{text}").result().status_code)


@built.add
def query(ctx, text, n):
    sqlite3.connect(":memory:").execute(f'SELECT * FROM "{text}"')


@built.add
def on_purpose(ctx, text, n):
    logging.getLogger("app").warning(f"restocking {text}")
    raise ValueError(f"no shelf for {text}")


if hasattr(built.server, "resource"):

    @built.server.resource("config://app")
    def config() -> str:
        return "static"

    @built.server.resource("users://{name}/profile")
    def profile(name: str) -> str:
        return "fine"

    @built.server.resource("users://{name}/broken")
    def broken(name: str) -> str:
        return str(1 / 0)

    @built.server.prompt()
    def about(year: int) -> str:
        return "a year"


if "UNMODIFIED" not in os.environ:
    import_module("mcp_otel").instrument(built.server)
built.stdio()
