"""Check a running compose stack through Grafana, as an anonymous user.

mcp-otel demo --endpoint http://127.0.0.1:4318 --duration 90
python -m tests.stack.smoke http://127.0.0.1:3000
"""

import sys
import time

import requests

from tests.stack import queries
from tests.stack.programs import wait_until


def get(url, **parameters):
    reply = requests.get(url, parameters, timeout=60)
    assert reply.ok, f"{reply.status_code} from {url} {parameters}: {reply.text}"
    return reply.json()


def rows(url, query):
    """What the data source at this URL returns for a query, over the last hour."""
    text, end = query.text(), int(time.time()) + 1
    window = {"start": end - 3600, "end": end}
    if query.source == "tempo":
        return get(f"{url}/api/search", q=text, limit=50, **window).get("traces", [])
    if query.source == "loki":
        return get(f"{url}/loki/api/v1/query_range", query=text, **window)["data"]["result"]
    if query.over_time:
        return get(f"{url}/api/v1/query_range", query=text, step=15, **window)["data"]["result"]
    return get(f"{url}/api/v1/query", query=text)["data"]["result"]


def check_grafana(grafana):
    for board in queries.BOARDS.values():
        assert get(f"{grafana}/api/dashboards/uid/{board['uid']}")["meta"]["provisioned"]
    home = get(f"{grafana}/api/dashboards/home")
    assert "mcp-otel-overview" in str(home), home

    explore = requests.get(f"{grafana}/explore", allow_redirects=False, timeout=60)
    assert explore.status_code == 200, "an anonymous user cannot follow a link to a trace"
    save = requests.post(
        f"{grafana}/api/dashboards/db", json={"dashboard": {"title": "smoke"}}, timeout=60
    )
    assert save.status_code in (401, 403), f"an anonymous save got {save.status_code}"


def check_queries(urls):
    """Every query must run, and each data source must have something for one of them."""
    tools = get(f"{urls['prometheus']}/api/v1/label/gen_ai_tool_name/values")["data"]
    assert tools, "no tool call has reached Prometheus"
    for source, url in urls.items():
        own = [query for query in queries.ALL if query.source == source]
        filled = wait_until(
            lambda url=url, own=own: [query for query in own if rows(url, query)],
            f"data in {source}",
        )
        print(f"{source}: {len(filled)} of {len(own)} queries return data")
        for query in own:
            if query not in filled:
                print(f"  empty: {query}")


if __name__ == "__main__":
    (grafana,) = sys.argv[1:]
    check_grafana(grafana)
    sources = {query.source for query in queries.ALL}
    check_queries({uid: f"{grafana}/api/datasources/proxy/uid/{uid}" for uid in sources})
