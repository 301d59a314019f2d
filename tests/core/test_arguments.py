"""What libraries say about a request loses its arguments, in each wording that is known."""

import json

import pydantic
import pytest

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.message import Message
from mcp_otel.calls.name_lists import Resources
from mcp_otel.core.redact import arguments, errors
from mcp_otel.core.redact.library_spans import library_attributes, library_text
from mcp_otel.core.redact.values import clean_text
from mcp_otel.core.request import Server
from mcp_otel.proxy.observing.output.folded_arguments import FoldedArguments


@pytest.fixture
def called_with():
    def called_with(**given):
        server = Server(error=None, declare_logging=None)
        request = Call(Message(server, "tools/call", params={"arguments": given}))
        request.arguments = arguments.note(request, None)
        current.set(request)

    yield called_with
    current.set(None)


@pytest.mark.parametrize(
    "wording",
    [
        'HTTP Request: GET https://h{} "HTTP/1.1 200 OK"',
        "Redirect location: 'https://h{}'",
        '127.0.0.1:5 - "GET {} HTTP/1.1" 200',
        "404, message='Not Found', url='https://h{}'",
        "Connection timeout to host https://h{}",
        "Redirecting https://h{0} -> https://g{0}",
        "Incremented Retry for (url='{}'): Retry(total=0)",
        "FetchError: request to https://h{} failed, reason: timeout",
        'Get "https://h{}": context deadline exceeded',
    ],
)
def test_a_clients_url_keeps_its_shape(called_with, wording):
    called_with(city="São Paulo", filters=[{"id": 7}])

    said = clean_text(wording.format("/v1/s%C3%A3o-paulo/7/now?q=x&all"))

    assert said == wording.format("/v1/[REDACTED]/[REDACTED]/now?q=[REDACTED]&all")


def test_what_the_server_says_itself_stays(called_with):
    called_with(city="Oslo")
    text = "fetching https://h/v1/Oslo?q=Oslo for the resource Oslo"

    assert clean_text(text) == text


def test_with_too_many_arguments_to_compare_the_whole_path_is_masked(called_with):
    called_with(ids=[f"id{number}" for number in range(1000)])

    assert clean_text("for url: https://h/id999") == "for url: https://h/[REDACTED]"


def test_a_librarys_span_has_no_argument_in_any_place(called_with):
    called_with(url="https://ann.example/x", key="cart:ann", verb="GET")
    given = {
        "http.method": "GET",
        "server.address": "ann.example",
        "url.full": "https://ann.example/x",
        "db.statement": "SELECT 1 /* cart:ann */",
        "messaging.keys": ["cart:ann"],
    }

    assert library_text("publish cart:ann") == "publish [REDACTED]"
    assert library_attributes(given) == {
        "http.method": "GET",
        "server.address": "[REDACTED]",
        "url.full": "https://[REDACTED]/[REDACTED]",
        "db.statement": "SELECT ? /* [REDACTED] */",
        "messaging.keys": ["[REDACTED]"],
    }


def test_a_uri_is_shown_as_the_closest_template_that_was_listed():
    resources, templates = Resources(), ["a://{path*}", "a://{user}/posts{?page}"]
    listed = [{"uriTemplate": each} for each in templates]
    resources.learn("resources/templates/list", {"resourceTemplates": listed})
    resources.learn("resources/list", {"resources": [{"uri": "a://index"}]})

    shown = [resources.shown(uri, False) for uri in ("a://x", "a://x/posts?page=2", "a://index", 5)]

    assert shown == [*templates, "a://index", "_OTHER"]


def test_a_providers_folded_answer_is_masked_and_the_next_record_is_not(called_with):
    called_with(city="Oslo")
    column = " " * 29
    lines = [
        f"{column}openai.BadRequestError: Error code:",
        f"{column}422 - {{'detail':",
        f"{column}'Write about Oslo'}}",
        "                    INFO     restocking Oslo          server.py:9",
    ]

    assert list(map(FoldedArguments().mask, lines)) == [*lines[:2], "[REDACTED]", lines[3]]


@pytest.mark.parametrize("hides_input", [True, False])
@pytest.mark.parametrize("as_sent", [dict, json.dumps])
def test_a_validators_own_words_lose_the_arguments(called_with, hides_input, as_sent):
    class Trip(pydantic.BaseModel, hide_input_in_errors=hides_input):
        start: str
        end: str

        @pydantic.model_validator(mode="after")
        def check(self):
            raise ValueError(f"no train goes from {self.start.upper()} to {self.end!r}")

    trip = {"start": "Oslo", "end": "Bergen"}
    called_with(trip=as_sent(trip))

    with pytest.raises(pydantic.ValidationError) as raised:
        Trip(**trip)

    assert "no train goes from [REDACTED] to '[REDACTED]'" in errors.reason(raised.value)
    assert "Bergen" not in errors.describe(raised.value)["exception.stacktrace"]
