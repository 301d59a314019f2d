"""Secrets that only their neighbours give away: a command's fields, a bare query, an arrow."""

import json
import traceback
from collections import namedtuple
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean, clean_fields, clean_text

PASSWORD = "swordfish"
KEY = "Zq8vK3mWx7Lp2RtY9bNc4HdF6gJs1AeU"

MAPPINGS = [
    {"command": "mysql", "args": ["-uroot", f"-p{PASSWORD}"]},
    {"args": [f"-p{PASSWORD}"], "env": {"TZ": "UTC"}, "command": "/usr/bin/mysqldump"},
    {"command": "docker", "args": ["login", "-p", PASSWORD]},
    {"command": ["redis-cli"], "args": ("-a", PASSWORD, "ping")},
    {"command": "redis-cli", "args": ["auth", "bob", PASSWORD]},
    {"cmd": "curl", "argv": ["-u", f"bob:{PASSWORD}"]},
    {"program": "sshpass", "arguments": f"-p {PASSWORD} ssh host"},
    {"Entrypoint": ["mysql"], "Cmd": [f"-p{PASSWORD}"]},
    {"command": r"C:\bin\mysql.exe", "args": [f"-p{PASSWORD}"]},
    {"Path": "mysql", "Args": [f"-p{PASSWORD}"]},
    {"a": {"command": "ls", "args": ["-l"]}, "b": {"args": [f"-p{PASSWORD}"], "command": "mysql"}},
    {"query_string": f"key={PASSWORD}&page=2"},
    {"QUERY_STRING": f"code={PASSWORD}"},
    {"query": f"sig={PASSWORD}"},
    {"sent": ["AUTH", "bob", PASSWORD]},
    {"sent": ["AUTH", PASSWORD]},
    {"sent": ["HELLO", 3, "AUTH", "bob", PASSWORD, "SETNAME", "shop"]},
    {"sent": ["MIGRATE", "h", "6379", "", "0", "9", "AUTH2", "bob", PASSWORD, "KEYS", "a"]},
    {"sent": ["CONFIG", "SET", "requirepass", PASSWORD]},
    {"sent": ["CONFIG", "SET", "maxmemory", "1gb", "masterauth", PASSWORD]},
    {"sent": ["ACL", "SETUSER", "bob", "on", f">{PASSWORD}", "~*"]},
    {"sent": ["ACL SETUSER", "bob", f">{PASSWORD}"]},
]
OBJECTS = [
    StdioServerParameters(command="mysql", args=[f"-p{PASSWORD}"]),
    {"type": "http", "query_string": f"key={PASSWORD}".encode()},
    namedtuple("Launch", "command args")("mysql", [f"-p{PASSWORD}"]),
    (b"AUTH", b"bob", PASSWORD.encode()),
]


@pytest.mark.parametrize("value", MAPPINGS)
def test_a_secret_is_masked_in_fields_and_in_every_way_to_print_them(value):
    texts = [repr(value), json.dumps(value), json.dumps(value, indent=2)]

    for cleaned in [str(clean_fields(value)), *map(clean_text, texts)]:
        assert PASSWORD not in cleaned
        assert MASK in cleaned


@pytest.mark.parametrize("value", OBJECTS)
def test_a_secret_is_masked_in_an_object_and_in_its_repr(value):
    assert PASSWORD not in str(clean(value))
    assert PASSWORD not in clean_text(repr(value))


def test_the_rest_of_a_command_and_of_a_query_stays():
    command = {"executable": Path("/bin/mysql"), "args": ["-uroot", f"-p{PASSWORD}", 3306]}

    assert clean(command)["args"] == ["-uroot", f"-p{MASK}", 3306]
    assert clean({"query_string": b"key=abc&page=2"}) == {"query_string": f"key={MASK}&page=2"}


@pytest.mark.parametrize(
    "template",
    [
        "Authorization -> {}",
        "Authorization->{}",
        "authorization --> {}",
        "Authorization => {}",
        "Authorization ==> {}",
        "X-Api-Key → {}",
        "Map(password -> {}, user -> bob)",
        "'token' -> '{}'",
        "[Authorization] => {}",
        "command: mysql\nargs:\n  - -uroot\n  - -p{}\n",
        "command: mysql\nargs: [-p{}]",
        r"{{\"command\": \"mysql\", \"args\": [\"-p{}\"]}}",
        "redis-cli -h cache AUTH bob {}",
        "AUTH {}",
        "AUTH user {}",
        "sent 'AUTH bob {}' to the cache",
        'AUTH bob "{}"\nPING',
        "AUTH default {} failed",
        "cache:6379> auth {}",
        "HELLO 3 AUTH user {} SETNAME shop",
        "hello 2 auth bob {}",
        "MIGRATE h 6379 k 0 9 AUTH2 bob {}",
        '1700.1 [0 10.0.0.1:5] "AUTH" "bob" "{}"',
        "*3\r\n$4\r\nAUTH\r\n$3\r\nbob\r\n$9\r\n{}\r\n",
        r"b'*2\r\n$4\r\nAUTH\r\n$9\r\n{}\r\n'",
        "ACL SETUSER name >{}",
        "acl setuser bob on +config|get <{0} '>{0}' #{0} ~*",
        "CONFIG SET requirepass {}",
        "CONFIG set maxmemory 1gb masterauth {0} requirepass {0}",
        "port 6379\nrequirepass {0}\nmasterauth {0}\n",
    ],
)
@pytest.mark.parametrize("secret", [PASSWORD, KEY])
def test_only_the_secret_in_a_text_is_masked(template, secret):
    assert clean_text(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize("prefix", ["hvs", "hvb", "hvr"])
def test_a_bare_vault_token_is_masked(prefix):
    assert clean_text(f"renewing {prefix}.{KEY} now") == f"renewing {MASK} now"


@pytest.mark.parametrize("before", [["AUTH"], ["AUTH", "bob"]])
@pytest.mark.parametrize("password", ["SECRET", 123456])
def test_a_redis_password_may_be_in_capitals_or_a_number(before, password):
    assert clean([*before, password]) == [*before, MASK]


@pytest.mark.parametrize("template", ["AUTH {} failed", "AUTH bob {} -> OK", "AUTH bob {}"])
@pytest.mark.parametrize("password", ["hunter2", "S3CRETPW", "p@ss=w0rd", "c2VjcmV0cHc="])
def test_a_redis_password_with_a_digit_is_masked_inside_a_sentence(template, password):
    assert clean_text(template.format(password)) == template.format(MASK)


def test_a_header_after_an_arrow_is_masked_with_its_scheme():
    assert clean_text(f"Authorization -> Token {PASSWORD}") == f"Authorization -> {MASK}"


@pytest.mark.parametrize(
    "value",
    [
        {"command": "ssh", "args": ["-p22", "host"]},
        {"command": "mysql", "args": ["-p", "shop"]},
        [{"command": "mysql"}, {"args": ["-print"]}],
        {"query": "key lime pie", "query_string": "page=2"},
        ["gh", "auth", "status"],
        ["AUTH", "BILLING", "SEARCH"],
        "AUTH failed twice",
        "AUTH failed for bob",
        "AUTH OK",
        "AUTH required.",
        "AUTH error: no such user",
        "AUTH service unavailable",
        "AUTH rate limit hit",
        "AUTH bob@example.com logged in",
        "AUTH user=bob ip=10.0.0.1",
        "AUTH 401 from upstream",
        "250-AUTH LOGIN PLAIN",
        "NOAUTH Authentication required.",
        "ERR AUTH <password> called without any password configured",
        "Redis rejected the AUTH handshake",
        "data to include in the initial AUTH message",
        "it offers AUTH PLAIN/LOGIN.",
        "auth bob",
        "ACL SETUSER failed for bob -> retrying",
        "requirepass is not set",
        "CONFIG GET requirepass",
        "POST /oauth/token -> 200",
        "request -> auth -> handler",
        "token -> user",
        "password -> hash",
        "refresh_token -> access_token",
        "Authorization -> denied",
        "$token->getValue()",
        "def token() -> str:",
        "hvs.read_all_of_the_sensor_values()",
    ],
)
def test_look_alikes_are_left_alone(value):
    assert clean(value) == value
    assert clean_text(str(value)) == str(value)


def test_a_secret_that_is_folded_before_or_after_a_tracebacks_frames_is_masked():
    try:
        raise ValueError(f"refused Bearer\n{KEY}")
    except ValueError:
        cleaned = clean_text(f"password:\n{PASSWORD}\n{traceback.format_exc()}")

    assert cleaned.startswith(f"password:\n{MASK}\nTraceback")
    assert cleaned.endswith(f"ValueError: refused Bearer\n{MASK}\n")
