"""Redaction and normalisation, value by value."""

import dataclasses
import datetime
import enum
import json
import re
import uuid

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.trace import INVALID_SPAN_CONTEXT

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.redact.values import MAX_TEXT, MAX_VALUE, clean, clean_fields
from mcp_otel.process.streams.rendering import render
from mcp_otel.telemetry.export.otlp.encoding import encode_records
from mcp_otel.telemetry.export.otlp.messages import REQUESTS
from mcp_otel.telemetry.export.resource import resource
from tests.support.collector import value_of
from tests.support.secrets import MORE_SECRETS, SECRETS


@pytest.mark.parametrize("text, secret", SECRETS + MORE_SECRETS)
def test_a_secret_is_masked_also_where_a_cut_falls_inside_it(text, secret):
    assert secret not in clean(text)
    assert MASK in clean(text)
    assert clean(clean(text)) == clean(text)
    padding = "." * (MAX_TEXT - text.index(secret) - len(secret) + 1) + "\n"
    assert secret[:-2] not in clean(padding + text + " ." * 5000)


@pytest.mark.parametrize(
    "text",
    [
        "used 512 tokens",
        "max_tokens=77 input_tokens: 12 token_count=3 next_page_token=abc",
        "the password is too short",
        "Basic authentication needs a bearer token.",
        "password_length=12 secret_name=db token_type=access",
        "key=value, sort_key: name, author=ann",
        "http://localhost:8080/users/@ann?x=1",
        "https://example.com:443/a mailto:ann@example.com ssh://git@example.com/repo",
        "task-management-and-scheduling-system risk_test_results_2026",
        "if token == other: pass",
        "tests: 3 pass, 0 fail",
        "Failed to load credentials: [Errno 2] No such file or directory: 'a.json'",
        "Failed to load credentials: file not found",
        "Could not refresh token: connection refused",
        "Could not refresh token: 401 Unauthorized",
        "Reading secret: PermissionError('no')",
        "Invalid token: expired",
        "Unexpected token: ( at line 3",
        "Unexpected token: '<' at position 0",
        "Unexpected token: else",
        "Bad token: { at line 3",
        "Error executing tool get_token: quota used up",
        "Error calling tool 'rotate_secret': quota used up",
        "botocore.exceptions.NoCredentialsError: Unable to locate credentials",
        "    if not token:\n        raise Missing",
        "def login(user: str, password: str):",
        "loaded secrets: 12, cookies=3, password=None, auth=true",
        "api_key_id=7 access_token_expires_in=3600 token_usage=9 session_id=abc",
        "SORT_KEY=name S3_KEY=a/b.txt PUBLIC_KEY=abc X-Idempotency-Key: 7",
        "usage: login <user> <password> [--token <token>]",
        "docker login --password-stdin example.com",
        "['git', 'clone', '--no-auth', 'repo'] ['password', 'email']",
        "['cmd', '--token', '--verbose']",
        "mkdir -p a/b; psql -p 5432; mysql -u root -p shop",
        '[{"name": "token"}, {"value": 3}, {"name": "Accept", "value": "*/*"}]',
        "<name>ann</name><tokens>5</tokens><password/><b>x</b>",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert clean(text) == text


def test_text_around_a_secret_is_kept():
    assert clean("https://u:pw@h/p?api_key=1&page=2 ok") == (
        "https://u:[REDACTED]@h/p?api_key=[REDACTED]&page=2 ok"
    )
    assert clean('{"token": "a\\"b", "n": 1}') == '{"token": "[REDACTED]", "n": 1}'


@pytest.mark.parametrize(
    "text",
    [
        "user=a,token=@,rows=5",
        "{user:a,token:@,rows:5}",
        "Server=h;Password=@;Initial Catalog=shop",
        "a=1|secret=@|b=2",
        "<a><password>@</password><user>ann</user></a>",
        "db:\n  password: |\n    @\n  host: a\nport: 1",
        "host: a\ntoken: @ # rotated\nport: 1",
        "Command '['cmd', '--password', '@', '--rows', '5']' returned non-zero exit status 1.",
        "<CookieJar[<Cookie sid=@ for example.com/>]>",
        "token: @ was refused by the server",
    ],
)
def test_only_the_secret_is_masked(text):
    assert clean(text.replace("@", "b")) == text.replace("@", MASK)


@pytest.mark.parametrize(
    "name",
    [
        *("X-Key", "x-key"),
        *("API_KEY_PROD", "apiKeyStaging", "api_key_2", "API_KEY_BILLING", "X-Auth-Key"),
        *("SUPABASE_SERVICE_ROLE_KEY", "OPENAI_KEY", "ACME_KEY_PROD", "X-Acme-Key", "stripeKey"),
        *("TOKEN_PROD", "access_token_github", "SLACK_BOT_TOKEN_V2", "GITHUB_PAT", "privkey"),
        *("private_key_base64", "db.creds", "JSESSIONID", "Ocp-Apim-Subscription-Key"),
    ],
)
def test_a_secrets_name_may_have_any_style(name):
    assert clean({name: "a"}) == {name: MASK}


def test_a_secret_is_masked_when_its_name_is_beside_it():
    fields = {
        "headers": [{"name": "Authorization", "value": "a"}, {"name": "Accept", "value": "b"}],
        "tag": {"Value": "a", "Key": "db_password"},
        "browser": {"name": "sid", "value": "a", "domain": "example.com", "path": "/"},
        "argv": ["cmd", "--password", "a", "--token", "--rows", "5", "--secret=a", "b"],
        "login": ("mysql", "-u", "root", "-pa"),
    }
    assert clean_fields(fields) == {
        "headers": [{"name": "Authorization", "value": MASK}, {"name": "Accept", "value": "b"}],
        "tag": {"Value": MASK, "Key": "db_password"},
        "browser": {"name": "sid", "value": MASK, "domain": "example.com", "path": "/"},
        "argv": ["cmd", "--password", MASK, "--token", "--rows", "5", f"--secret={MASK}", "b"],
        "login": ["mysql", "-u", "root", f"-p{MASK}"],
    }


def test_fields_named_like_secrets_are_masked_at_any_depth():
    fields = {
        "db": {"Password": 1234, "has_secret": True, "user": "ann"},
        "apiKey": ["a"],
        "headers": [(b"Authorization", b"x"), ["Cookie", "a=b"], ("Accept", "*/*")],
        "max_tokens": 77,
    }
    assert clean_fields(fields) == {
        "db": {"Password": MASK, "has_secret": True, "user": "ann"},
        "apiKey": MASK,
        "headers": [["Authorization", MASK], ["Cookie", MASK], ["Accept", "*/*"]],
        "max_tokens": 77,
    }


def test_a_pattern_that_matches_nothing_masks_nothing():
    assert Redactor(pattern=re.compile("x*")).text("a xx b") == "a [REDACTED] b"


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int


class Model(pydantic.BaseModel):
    when: datetime.datetime
    id: uuid.UUID
    colour: Colour
    point: Point
    link: pydantic.AnyUrl
    hidden: pydantic.SecretStr


def test_rich_values_come_out_as_the_sdk_would_send_them():
    model = Model(
        when=datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC),
        id=uuid.UUID(int=1),
        colour=Colour.RED,
        point=Point(1),
        link="https://example.com/a",
        hidden="x",
    )
    assert clean(model) == model.model_dump(mode="json")


@pytest.mark.parametrize(
    "value",
    [
        list(range(1_000_000)),
        dict.fromkeys(range(100_000)),
        ["x" * 30_000] * 1000,
        [[[0] * 999] * 999] * 999,
    ],
    ids=["long list", "wide dict", "many texts", "shared parts"],
)
def test_a_large_value_is_cut_with_a_mark(value):
    text = json.dumps(clean(value))
    assert "[cut" in text
    assert len(text) < 2 * MAX_VALUE


anything = st.recursive(
    st.one_of(
        *(st.none(), st.booleans(), st.integers(), st.floats(), st.binary(), st.decimals()),
        *(st.text(st.characters()), st.datetimes(), st.complex_numbers(), st.builds(object)),
    ),
    lambda inner: st.one_of(
        st.lists(inner),
        st.tuples(inner, inner),
        st.dictionaries(st.one_of(st.text(st.characters()), st.integers(), st.binary()), inner),
    ),
    max_leaves=12,
)


@given(anything)
def test_any_value_gives_one_valid_json_line_and_the_same_in_otlp(value):
    record = Record(1, "info", clean([value]), clean_fields({"value": value}), INVALID_SPAN_CONTEXT)

    (line,) = render(record).decode().splitlines()
    parsed = json.loads(line, parse_constant=pytest.fail)
    request = REQUESTS["logs"].FromString(encode_records([record], resource()))
    (exported,) = request.resource_logs[0].scope_logs[0].log_records
    assert parsed["event"] == value_of(exported.body) == record.event


def test_none_of_our_own_names_is_taken_for_a_secrets():
    constants = (value for key, value in vars(names).items() if key.isupper())
    ours = [name for name in constants if isinstance(name, str) and "." in name]
    assert len(ours) > 50
    assert list(filter(Redactor().is_secret, ours)) == []
