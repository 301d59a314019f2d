"""The real Collector and Prometheus, on loopback, with the shipped configuration."""

import itertools
import math
import os
import random
import shutil
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import requests
import yaml

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache/stack"
OTELCOL = CACHE / "collector/otelcol-mcp"
PROMETHEUS = CACHE / "prometheus/usr/bin/prometheus"
PROMTOOL = CACHE / "prometheus/usr/bin/promtool"
TOOLS = CACHE / "conda/bin"

# Below the range of outgoing connections, so that a port stays free across a restart.
_ports = itertools.count(random.randrange(20000, 30000))


def free_port():
    while True:
        port = next(_ports)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def load(name, root=ROOT):
    return yaml.safe_load((root / name).read_text(encoding="utf-8-sig"))


def run(*command, **options):
    """Run a program, and fail with its output if it does."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wait_until(condition, what, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s in vain for {what}"
        time.sleep(0.2)
    return result


class Program:
    """A server that can be stopped and started again. It is ready when a URL answers."""

    def __init__(self, command, env, ready_url, log):
        self.command, self.env, self.ready_url, self.log = command, env, ready_url, log

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        try:
            wait_until(self._ready, self.ready_url)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return requests.get(self.ready_url, timeout=5).ok
        except requests.RequestException:
            return False


class Otelcol(Program):
    def __init__(self, directory, logs_endpoint, traces_endpoint, root=ROOT):
        grpc, http, metrics, own, health = (f"127.0.0.1:{free_port()}" for _ in range(5))
        self.endpoint, self.grpc_endpoint = f"http://{http}", f"http://{grpc}"
        self.metrics_address, self.own_metrics_address = metrics, own
        env = {
            "OTLP_GRPC_ADDRESS": grpc,
            "OTLP_HTTP_ADDRESS": http,
            "METRICS_ADDRESS": metrics,
            "OWN_METRICS_HOST": "127.0.0.1",
            "OWN_METRICS_PORT": own.split(":")[1],
            "HEALTH_ADDRESS": health,
            "LOGS_ENDPOINT": logs_endpoint,
            "TRACES_ENDPOINT": traces_endpoint,
            "QUEUE_DIRECTORY": str(directory / "queue"),
        }
        super().__init__([], env, f"http://{health}", directory / "collector.log")
        self.configure(root)

    def configure(self, root=ROOT):
        self.command = [OTELCOL, "--config", root / "collector/otel-collector.yaml"]

    def metrics(self):
        """The totals, as Prometheus would scrape them."""
        return requests.get(f"http://{self.metrics_address}/metrics", timeout=60).text


class Prometheus(Program):
    """With the compose file's flags. Only its paths and its targets' addresses differ."""

    def __init__(self, directory, *collectors, root=ROOT):
        self._directory, self._collectors = directory, collectors
        self._address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self._address}"
        super().__init__([], {}, f"{self.url}/-/ready", directory / "prometheus.log")
        self.configure(root)

    def configure(self, root=ROOT):
        directory, config = self._directory, self._config(root)
        directory.mkdir(exist_ok=True)
        (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        shutil.copy(root / "collector/alerts.yaml", directory)
        flags = [
            flag.replace("=/prometheus", f"={directory}/data").replace(
                "=/etc/prometheus", f"={directory}"
            )
            for flag in self._flags(root)
        ]
        self.command = [PROMETHEUS, *flags, f"--web.listen-address={self._address}"]

    def _flags(self, root):
        return load("docker-compose.yml", root)["services"]["prometheus"]["command"]

    def _config(self, root):
        config = load("collector/prometheus.yaml", root)
        addresses = {
            "collector:8889": [collector.metrics_address for collector in self._collectors],
            "collector:8888": [collector.own_metrics_address for collector in self._collectors],
        }
        for job in config["scrape_configs"]:
            (static,) = job["static_configs"]
            (target,) = static["targets"]
            static["targets"] = addresses[target]
        return config

    def api(self, path, **parameters):
        reply = requests.get(f"{self.url}/api/v1/{path}", parameters, timeout=60)
        assert reply.ok, f"{reply.text}\n{parameters}"
        return reply.json()["data"]

    def values(self, expression, *labels):
        """An instant query's values, by the values of these labels."""
        rows = self.api("query", query=expression)["result"]
        values = {
            tuple(row["metric"].get(label, "") for label in labels): float(row["value"][1])
            for row in rows
        }
        assert len(values) == len(rows), rows
        return values

    def rows(self, query, at=None, **choices):
        """What a dashboard's query gets for the last hour."""
        text, end = query.text(**choices), math.ceil(at or time.time())
        if query.over_time:
            return self.api("query_range", query=text, **query.window(end))["result"]
        return self.api("query", query=text, time=end)["result"]

    def totals(self, query, *labels, **choices):
        """The sums of a table's cells or a graph's bars, by these labels, without zeros."""
        totals = Counter()
        for row in self.rows(query, **choices):
            key = tuple(row["metric"].get(label, "") for label in labels)
            totals[key] += sum(float(value) for _, value in row.get("values") or [row["value"]])
        return {key: total for key, total in totals.items() if total}

    def wait_for(self, expression):
        wait_until(lambda: self.api("query", query=expression)["result"], expression)


class TheirPrometheus(Prometheus):
    """It scrapes the Collector's totals, without our feature flag, job names or rules."""

    def _flags(self, root):
        return [flag for flag in super()._flags(root) if "--enable-feature" not in flag]

    def _config(self, root):
        config = super()._config(root)
        job = config["scrape_configs"][0] | {"job_name": "theirs"}
        return {"global": config["global"], "scrape_configs": [job]}


def tools_environment():
    """For a program that calls others. Nothing of the caller's own settings is in it."""
    return {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
