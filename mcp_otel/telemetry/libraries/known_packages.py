"""The names of OpenTelemetry's own instrumentors, for the warning that one is not installed.

The warning suggests only packages in this list, because anyone could own a misspelt name.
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
"""The package that provides each entry point. The keys have `-` in place of `_`."""

ALIASES = {
    "aiohttp": "aiohttp-client",
    "boto3": "botocore",  # The entry point named boto3 traces only SQS.
    "grpc": "grpc-client",
    "kafka-python": "kafka",
    "sqlite": "sqlite3",
}
RECORDED_BY_US = frozenset(
    {"mcp", "fastmcp", "logging", "structlog", "openai", "anthropic", "google-genai"}
)
"""mcp-otel records these libraries itself, so an instrumentor would record them twice."""
