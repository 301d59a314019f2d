"""The compose file, and that all that one file says of another is so."""

import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.stack.programs import ROOT, TOOLS, load, run
from tests.stack.queries import ALL

DATASOURCES = "grafana/provisioning/datasources/mcp-otel.yaml"


@pytest.fixture(scope="module")
def compose():
    command = [TOOLS / "docker-compose", "--env-file", "/dev/null", "config", "--format", "json"]
    return json.loads(run(*command, cwd=ROOT, env={}))


@pytest.fixture(scope="module")
def services(compose):
    return compose["services"]


@pytest.fixture(scope="module")
def collector():
    """Its configuration, with each variable's default."""
    text = json.dumps(load("collector/otel-collector.yaml"))
    return json.loads(re.sub(r"\$\{env:\w+:-([^}]*)\}", r"\1", text))


@pytest.fixture(scope="module")
def listening(collector):
    """The `service:port` of everything that another container can reach."""
    tempo = load("collector/tempo.yaml")
    own = collector["service"]["telemetry"]["metrics"]["readers"][0]["pull"]["exporter"]
    addresses = {
        "collector": [
            *(
                protocol["endpoint"]
                for protocol in collector["receivers"]["otlp"]["protocols"].values()
            ),
            collector["exporters"]["prometheus"]["endpoint"],
            "{host}:{port}".format(**own["prometheus"]),
        ],
        "loki": [f"0.0.0.0:{load('collector/loki.yaml')['server']['http_listen_port']}"],
        "tempo": [
            f"0.0.0.0:{tempo['server']['http_listen_port']}",
            tempo["distributor"]["receivers"]["otlp"]["protocols"]["http"]["endpoint"],
        ],
        # These two images' defaults.
        "prometheus": ["0.0.0.0:9090"],
        "grafana": ["0.0.0.0:3000"],
    }
    return {
        address.replace("0.0.0.0", name) for name, found in addresses.items() for address in found
    }


def mount_of(service, path):
    (mount,) = (
        volume for volume in service["volumes"] if Path(path).is_relative_to(volume["target"])
    )
    return mount


def source_of(service, path):
    mount = mount_of(service, path)
    return Path(mount["source"]) / Path(path).relative_to(mount["target"])


def flag(service, name):
    (value,) = (
        argument.split("=")[1] for argument in service["command"] if argument.startswith(f"{name}=")
    )
    return value


def test_images_are_pinned_and_the_collector_is_the_version_that_the_tests_build(services):
    for service in services.values():
        assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
    manifest = load("collector/builder.yaml")
    kinds = ("receivers", "processors", "exporters", "extensions")
    modules = [module["gomod"] for kind in kinds for module in manifest[kind]]
    versions = {module.split(" v")[1] for module in modules if "otlpjsonfile" not in module}
    assert versions == {manifest["dist"]["version"], services["collector"]["image"].split(":")[1]}


def test_published_ports_are_on_loopback_and_have_a_listener(services, listening):
    published = [
        (name, port) for name, service in services.items() for port in service.get("ports", ())
    ]
    assert {port["host_ip"] for _, port in published} == {"127.0.0.1"}
    assert {f"{name}:{port['target']}" for name, port in published} <= listening


def test_every_address_in_a_configuration_has_a_listener(services, collector, listening):
    jobs = load("collector/prometheus.yaml")["scrape_configs"]
    urls = [source["url"] for source in load(DATASOURCES)["datasources"]]
    urls += [
        exporter["endpoint"] for name, exporter in collector["exporters"].items() if "otlp" in name
    ]
    used = {urlsplit(url).netloc for url in urls}
    used |= {
        target for job in jobs for config in job["static_configs"] for target in config["targets"]
    }
    assert used <= listening
    assert {address.split(":")[0] for address in used} <= set(services)


def test_mounted_files_exist_and_are_read_only(services):
    binds = [
        volume
        for service in services.values()
        for volume in service["volumes"]
        if volume["type"] == "bind"
    ]
    assert binds
    for mount in binds:
        assert Path(mount["source"]).exists()
        assert mount["read_only"]


def test_each_program_is_pointed_at_its_own_mounted_configuration(services):
    grafana, prometheus = services["grafana"], services["prometheus"]
    (provider,) = load("grafana/provisioning/dashboards/mcp-otel.yaml")["providers"]
    (rules,) = load("collector/prometheus.yaml")["rule_files"]
    prometheus_file = Path(flag(prometheus, "--config.file"))
    expected = {
        "collector/otel-collector.yaml": ("collector", flag(services["collector"], "--config")),
        "collector/loki.yaml": ("loki", flag(services["loki"], "-config.file")),
        "collector/tempo.yaml": ("tempo", flag(services["tempo"], "-config.file")),
        "collector/prometheus.yaml": ("prometheus", prometheus_file),
        "collector/alerts.yaml": ("prometheus", prometheus_file.parent / rules),
        "grafana/dashboards": ("grafana", provider["options"]["path"]),
        "grafana/dashboards/overview.json": (
            "grafana",
            grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"],
        ),
    }
    for name, (service, path) in expected.items():
        assert source_of(services[service], path) == ROOT / name


def test_all_data_is_on_named_volumes(compose, services, collector):
    loki, tempo = load("collector/loki.yaml")["common"], load("collector/tempo.yaml")["storage"]
    queue = collector["extensions"]["file_storage"]
    directories = {
        "collector": [queue["directory"], queue["compaction"]["directory"]],
        "queue-owner": services["queue-owner"]["command"][-1:],
        "prometheus": [flag(services["prometheus"], "--storage.tsdb.path")],
        "loki": [loki["path_prefix"], *loki["storage"]["filesystem"].values()],
        "tempo": [tempo["trace"]["local"]["path"], tempo["trace"]["wal"]["path"]],
        "grafana": ["/var/lib/grafana"],
    }
    used = {
        mount_of(services[name], directory)["source"]
        for name in services
        for directory in directories[name]
    }
    assert used == set(compose["volumes"])


def test_every_data_source_that_is_referred_to_is_provisioned():
    provisioned = {(source["type"], source["uid"]) for source in load(DATASOURCES)["datasources"]}
    assert {kind for kind, _ in provisioned} == {query.source for query in ALL}
    linked = re.findall(r'"datasourceUid": "(\w+)"', json.dumps(load(DATASOURCES)))
    assert sorted(linked) == ["loki", "tempo"]


def test_provisioning_hides_grafanas_variables_from_the_environment():
    assert set(re.findall(r"\$+", json.dumps(load(DATASOURCES)))) == {"$$"}


def test_grafana_knows_the_scrape_interval():
    (source,) = (
        datasource
        for datasource in load(DATASOURCES)["datasources"]
        if datasource["type"] == "prometheus"
    )
    scrape = load("collector/prometheus.yaml")["global"]["scrape_interval"]
    assert source["jsonData"]["timeInterval"] == scrape


def test_grafanas_password_is_random_and_kept_unless_one_is_given(services, tmp_path):
    *shell, script = services["grafana"]["entrypoint"]
    script = script.replace("$$", "$").replace("/run.sh", "printenv GF_SECURITY_ADMIN_PASSWORD")

    def start(volume, **given):
        (tmp_path / volume).mkdir(exist_ok=True)
        env = {"PATH": os.defpath, "GF_PATHS_DATA": str(tmp_path / volume)}
        printed = run(*shell, script, env=services["grafana"]["environment"] | env | given)
        (tmp_path / volume / "grafana.db").touch()
        return printed.splitlines()[-1]

    password, file = start("a"), tmp_path / "a/admin-password"
    assert len(password) == 24
    assert password == start("a") == file.read_text().strip() != start("b")
    assert file.stat().st_mode & 0o777 == 0o600
    assert start("c", GF_SECURITY_ADMIN_PASSWORD="chosen") == "chosen"
    start("c")  # A volume that has a database keeps its password, so no file claims another.
    assert not (tmp_path / "c/admin-password").exists()
