"""The real Collector and Prometheus, on loopback, with the shipped configuration."""

import itertools
import os
import random
import shutil
import socket
import subprocess
import time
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


def load(name):
    return yaml.safe_load((ROOT / name).read_text(encoding="utf-8-sig"))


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
    def __init__(self, directory, logs_endpoint, traces_endpoint):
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
        command = [OTELCOL, "--config", ROOT / "collector/otel-collector.yaml"]
        super().__init__(command, env, f"http://{health}", directory / "collector.log")

    def metrics(self):
        """The totals, as Prometheus would scrape them."""
        return requests.get(f"http://{self.metrics_address}/metrics", timeout=60).text


class Prometheus(Program):
    """With the compose file's flags. Only its paths and its targets' addresses differ."""

    def __init__(self, directory, *collectors):
        config = load("collector/prometheus.yaml")
        addresses = {
            "collector:8889": [collector.metrics_address for collector in collectors],
            "collector:8888": [collector.own_metrics_address for collector in collectors],
        }
        for job in config["scrape_configs"]:
            (static,) = job["static_configs"]
            (target,) = static["targets"]
            static["targets"] = addresses[target]
        (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        shutil.copy(ROOT / "collector/alerts.yaml", directory)
        flags = [
            flag.replace("=/prometheus", f"={directory}/data").replace(
                "=/etc/prometheus", f"={directory}"
            )
            for flag in load("docker-compose.yml")["services"]["prometheus"]["command"]
        ]
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        command = [PROMETHEUS, *flags, f"--web.listen-address={address}"]
        super().__init__(command, {}, f"{self.url}/-/ready", directory / "prometheus.log")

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

    def wait_for(self, expression):
        wait_until(lambda: self.api("query", query=expression)["result"], expression)


def tools_environment():
    """For a program that calls others. Nothing of the caller's own settings is in it."""
    return {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
