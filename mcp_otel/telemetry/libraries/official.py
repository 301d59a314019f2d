"""The names of OpenTelemetry's own instrumentors, for what to say when one is not installed.

A package is named only from this list: one made up from a typing mistake could be anyone's.
"""

PREFIX = "opentelemetry-instrumentation-"
_NAMED_AS_THEIR_PACKAGE = """
    aio-pika aiohttp-client aiohttp-server aiokafka aiopg asyncclick asyncio asyncpg aws-lambda
    botocore cassandra celery click confluent-kafka django elasticsearch falcon fastapi flask httpx
    jinja2 mysql mysqlclient pika psycopg psycopg2 pymemcache pymongo pymssql pymysql pyramid redis
    remoulade requests sqlalchemy sqlite3 starlette system-metrics threading tornado tortoiseorm
    urllib urllib3
"""
PACKAGES = {name: PREFIX + name for name in _NAMED_AS_THEIR_PACKAGE.split()} | {
    "aiobotocore": f"{PREFIX}botocore",
    "httpx2": f"{PREFIX}httpx",
    "kafka": f"{PREFIX}kafka-python",
    **{
        f"grpc-{side}": f"{PREFIX}grpc" for side in ("client", "server", "aio-client", "aio-server")
    },
}
"""By the name of the entry point, with `-` for `_`."""

ALIASES = {
    "aiohttp": "aiohttp-client",
    "boto3": "botocore",  # The entry point of that name is for SQS alone.
    "grpc": "grpc-client",
    "kafka-python": "kafka",
    "sqlite": "sqlite3",
}
COVERED = frozenset(
    {"mcp", "fastmcp", "logging", "structlog", "openai", "anthropic", "google-genai"}
)
"""We record these ourselves, so an instrumentor would repeat us."""
