"""The dashboards' LogQL, run by Loki's own engine in `logcli` over records that were really sent.

`logcli` reads only lines, so a record goes in as JSON. The selector and the sum are done here.
"""

import json
import re
from collections import Counter

from tests.stack.programs import TOOLS, run

_SUM = r"topk\(\d+, sum by \((.*?)\) \(count_over_time\((.*) \[\w+\]\)\)\)"


def as_loki_stores(record):
    """A record's labels and structured metadata, by the rules of Loki's OTLP endpoint."""
    own = {"severity_number": record.severity, "severity_text": record.level}
    own |= {"scope_name": record.scope, "trace_id": record.trace_id}
    fields = {**record.resource, **record.attributes, **own}
    return {re.sub(r"\W", "_", key): _text(value) for key, value in fields.items()}


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def lines(query, records):
    """Each line that a log query shows, with its labels."""
    selector, pipeline = re.fullmatch(r"\{(service_name=~`.*?`)\}(.*)", query, re.S).groups()
    text = "".join(
        json.dumps({**as_loki_stores(record), "body": str(record.body)}) + "\n"
        for record in records
    )
    query = f'{{any="thing"}} | json | line_format "{{{{.body}}}}" | {selector}{pipeline}'
    options = ["--limit=0", "--include-common-labels", "--output=jsonl", "--quiet"]
    found = run(TOOLS / "logcli", "--stdin", "query", *options, query, input=text, env={})
    entries = list(map(json.loads, found.splitlines()))
    assert not [entry for entry in entries if "__error__" in entry["labels"]]
    return entries


def counts(query, records):
    """The rows of a table of log counts, by the values of its labels."""
    by, inner = re.fullmatch(_SUM, query, re.S).groups()
    return Counter(
        tuple(entry["labels"].get(label, "") for label in by.split(", "))
        for entry in lines(inner, records)
    )
