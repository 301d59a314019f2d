"""`stack init --kubernetes`, built by kubectl and checked against schemas. No cluster is run."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.stack.programs import ROOT, TOOLS, load, run, tools_environment
from tests.stack.queries import BOARDS


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    run(sys.executable, "-m", "mcp_otel", "stack", "init", "--kubernetes", folder)
    return list(yaml.safe_load_all(run(TOOLS / "kubectl", "kustomize", folder, env={})))


def of_kind(objects, kind):
    return [found for found in objects if found["kind"] == kind]


def schema_errors(objects):
    script = Path(__file__).with_name("schemas.mjs")
    return json.loads(run("node", script, input=json.dumps(objects), env=tools_environment()))


def test_every_object_meets_its_published_schema(objects):
    kinds = {"ConfigMap", "Service", "StatefulSet", "PodMonitor", "PrometheusRule"}
    assert {found["kind"] for found in objects} == kinds
    assert schema_errors(objects) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("honorLabels", "honourLabels"), ('"replicas": 2', '"replicas": "2"'), ('"for"', '"hold"')],
)
def test_the_schemas_catch_a_mistake(objects, right, wrong):
    assert schema_errors(json.loads(json.dumps(objects).replace(right, wrong)))


def test_the_rules_dashboards_and_collector_are_those_of_the_compose_stack(objects):
    (rules,) = of_kind(objects, "PrometheusRule")
    (collector,) = of_kind(objects, "StatefulSet")
    pod = collector["spec"]["template"]["spec"]
    maps = {found["metadata"]["name"]: found for found in of_kind(objects, "ConfigMap")}
    config = maps[pod["volumes"][0]["configMap"]["name"]]["data"]["config.yaml"]
    dashboards = [
        json.loads(text)
        for found in maps.values()
        if found["metadata"]["labels"].get("grafana_dashboard")
        for text in found["data"].values()
    ]

    assert rules["spec"] == load("collector/alerts.yaml")
    assert sorted(dashboards, key=str) == sorted(BOARDS.values(), key=str)
    assert config == (ROOT / "collector/otel-collector.yaml").read_text()
    image = load("docker-compose.yml")["services"]["collector"]["image"]
    assert pod["containers"][0]["image"] == image
    backends = maps[pod["containers"][0]["envFrom"][0]["configMapRef"]["name"]]
    assert all(f"${{env:{variable}:" in config for variable in backends["data"])


def test_the_monitor_scrapes_the_ports_and_names_the_jobs_that_compose_does(objects):
    (monitor,), (collector,) = of_kind(objects, "PodMonitor"), of_kind(objects, "StatefulSet")
    pod = collector["spec"]["template"]
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    config = (ROOT / "collector/otel-collector.yaml").read_text()

    assert monitor["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert set(ports.values()) == set(map(int, re.findall(r":-(?:0\.0\.0\.0:)?(\d+)\}", config)))
    assert {
        (end["relabelings"][0]["replacement"], ports[end["port"]], end.get("honorLabels"))
        for end in monitor["spec"]["podMetricsEndpoints"]
    } == {
        (job["job_name"], int(job["static_configs"][0]["targets"][0][-4:]), job.get("honor_labels"))
        for job in load("collector/prometheus.yaml")["scrape_configs"]
    }


def test_each_object_fits_the_annotation_that_kubectl_apply_writes(objects):
    assert max(len(json.dumps(found)) for found in objects) < 250 * 1024
