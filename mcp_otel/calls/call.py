"""The state of one request, from its message to its ending.

Only the `calls` package assigns to a `Call`. Adapters use its methods, and the floors below see
it as a `CallView`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from time import perf_counter, time_ns
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

from opentelemetry.trace import INVALID_SPAN

from mcp_otel.calls.message import Message
from mcp_otel.calls.name_lists import KINDS
from mcp_otel.core import names, request
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.telemetry import in_flight

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from opentelemetry.context import Context
    from opentelemetry.trace import Span, SpanContext

    from mcp_otel.calls.ending import Ending
    from mcp_otel.calls.server.outgoing.bridge import Sender, Withholder
    from mcp_otel.calls.server.tasks import Task
    from mcp_otel.calls.server.tools.loops import RecentCalls
    from mcp_otel.core.held_lines import HeldLines
    from mcp_otel.core.redact.arguments import Arguments

    Finisher = Callable[["Call", Ending, Callable[[Ending], None]], None]


@dataclass(slots=True, eq=False, repr=False)  # Slots keep this many fields quick to reach.
class Call:
    """One request. Its method, tool, prompt and resource are redacted."""

    side: ClassVar[Literal["server", "client"]] = "server"

    message: Message
    server: request.Server = field(init=False)
    span: Span = INVALID_SPAN
    facts: dict[str, Any] = field(default_factory=dict)
    """The attributes of both the span and the closing record that are known at the start."""
    late_facts: dict[str, Any] = field(default_factory=dict)
    """The attributes of both that become known after the span has started."""

    # What the request asks for.
    method: str = field(init=False)
    kind: str | None = field(init=False)
    """`tools` or `prompts`, if the request names a tool or a prompt."""
    tool: str | None = None
    prompt: str | None = None
    resource: str | None = None
    """The URI that it asks for, or the template that stands for that URI in telemetry."""
    asked_for: object = None
    """The name of the tool, the prompt or the unserved method, as the caller wrote it."""
    is_unserved: bool = False
    """Whether that name is known not to be served, rather than not known yet."""
    confirm_name: Callable[[], None] | None = None
    """While the name is not known, an adapter calls this when it sees the SDK find the name."""
    arguments: Arguments | None = None
    """The arguments that redaction hides in other text, unless content is captured."""
    sent_arguments: Json | None = None
    """A tool's arguments as they came, since its handler may add or take out names."""

    # Who asks.
    peer: tuple[str, str, str] = (names.UNKNOWN, names.UNKNOWN, names.UNKNOWN)
    """The server, client and protocol labels."""
    client_name: str | None = None
    among: tuple[RecentCalls, int] | None = None
    """The latest tool calls of the same caller, and this call's digest."""

    # The contexts.
    served_in: tuple[Context, SpanContext] | None = None
    """The context that the handler starts in, and the span's ids, which are slow to look up."""
    outer: tuple[Call | None, Context] | None = None
    """The call and the context that were current before this call."""

    # The logs.
    log_fields: dict[str, str] = field(default_factory=dict)
    """Our own fields on every log record of the request."""
    bound: dict[str, Any] = field(default_factory=dict)
    """The fields that the server's code added with `mcp_otel.bind`."""
    held: list[Callable[[], None]] = field(default_factory=list)
    """The SDK's reports of a failure, kept back until it is known whether ours repeats them."""
    held_lines: HeldLines | None = None
    """The lines below the log level, if they are to be written should the request not succeed."""
    listener: Withholder | Sender | None = None
    logging_calls: int = 0
    logged_error: bool = False
    variables: dict[str, Any] = field(default_factory=dict)
    """What the server's code has bound with structlog, in any of this request's threads."""
    unwound_variables: tuple[int, dict[str, Any]] | None = None
    """The id of the latest exception that unbound variables, and the variables at its `raise`."""

    # The times.
    started_s: float = field(default_factory=perf_counter)
    started_ns: int = field(default_factory=time_ns)
    elapsed_s: float = 0.0
    """The time from the start of this request to its end. It is 0 until the end."""
    duration_s: float = 0.0
    """The time that the whole call took, less any wait for a person. It is 0 until the end."""
    earlier_s: float = 0.0
    """The time that the call took before this request, in earlier rounds or in a queue."""
    waited_s: float = 0.0
    """The time spent waiting for a person, which is not counted as the server's."""
    waiting_for_people: int = 0
    waiting_since_s: float = 0.0

    # Stalls.
    work: object = None
    """The handler's coroutine, from which its stack can be read while it waits."""
    loop: AbstractEventLoop | None = None
    progressed_after_s: float = 0.0
    """How long it had run, less any wait for a person, when it last reported progress."""
    has_blocked: bool = False
    is_reported_hung: bool = False
    stack: str | None = None
    """Where it was when the client cancelled it."""

    # Calls that take more than one request.
    interim: Literal["input_required", "task"] | None = None
    """What the result is, if it is not the end of the call."""
    round: int | None = None
    kept_questions: dict[str, tuple[str, Json, str]] | None = None
    """What the server will answer for the client, once the client has answered the rest."""
    handed_to: Task | None = None
    """The task that goes on with this call, if the call is answered with a task's handle."""
    task: Task | None = None
    """The task, if this call stands for a task's work rather than for a request on the wire."""
    will_rerun: bool = False
    """Whether the task's work will run again, as a retry or with a person's answer."""

    # What decides the ending.
    is_rejected_early: bool = False
    """Whether the SDK turned the request away before any handler could run."""
    caught: BaseException | None = None
    """The exception that the SDK caught and turned into an error result."""
    client_error: BaseException | None = None
    """The exception that the server's latest request to the client failed with."""
    refusal: Exception | None = None
    """The policy's error, which fails the request even if the server's code swallows it."""
    cancel_reason: str | None = None
    """Set once the client has cancelled the request: its reason, or an empty text."""
    finish: Finisher | None = None
    """Takes over the recording, if the reason may become known only after the response."""
    done: bool = False

    def __post_init__(self) -> None:
        self.server, self.method = self.message.server, self.message.method
        self.kind = KINDS.get(self.method)

    @property
    def params(self) -> Json:
        """The request's parameters, which are let go once the call has ended."""
        return self.message.params

    @property
    def conversation_fields(self) -> dict[str, str]:
        """The attributes by which the history puts the request in a conversation."""
        fields = {key: self.log_fields.get(key) for key in (names.CONVERSATION, names.CALLER)}
        fields[names.SESSION] = self.message.session_id and clean_name(self.message.session_id)
        fields[names.TRANSPORT] = self.message.transport
        return {key: value for key, value in fields.items() if value}

    def stop_clock(self) -> None:
        """Set `elapsed_s` and `duration_s`."""
        now_s = perf_counter()
        waited_s = self.waited_s + (now_s - self.waiting_since_s if self.waiting_for_people else 0)
        self.elapsed_s = now_s - self.started_s
        self.duration_s = self.earlier_s + max(0, self.elapsed_s - waited_s)

    def amend(self, **fields: Any) -> None:
        """Replace the message with one that has these fields, which were learned after it."""
        self.message = self.message._replace(**fields)

    def backdate(self, elapsed_s: float) -> None:
        """Set the start to this long ago, for a request that is recorded after its end."""
        self.started_s = perf_counter() - elapsed_s
        self.started_ns = time_ns() - int(elapsed_s * 1e9)

    def refuse(self, refusal: Exception) -> None:
        """Fail the request with this error, whatever its handler returns."""
        self.refusal = refusal

    def note_caught(self, error: BaseException | None) -> None:
        """Take the exception that the SDK is about to turn into an error result."""
        self.caught = error

    def note_client_error(self, error: BaseException) -> None:
        """Take the exception that a request to the client failed with."""
        self.client_error = error

    def note_cancellation(self, reason: object) -> None:
        """Take the `reason` of the client's `notifications/cancelled`."""
        self.cancel_reason = reason if isinstance(reason, str) else ""

    def note_progress(self) -> None:
        """Take note that the request has reported progress, so that it is not hung."""
        until_s = self.waiting_since_s if self.waiting_for_people else perf_counter()
        self.progressed_after_s = until_s - self.started_s - self.waited_s

    def finish_with(self, finish: Finisher) -> None:
        """Have `finish` called at the end, with the ending and the function that records it."""
        self.finish = finish

    def note_shared_lines(self, lines: list[str]) -> None:
        """Take the redacted lines that the server wrote while other calls were in flight too."""
        self.late_facts[names.SHARED_LINES] = lines

    def note_failed_start(self) -> None:
        """Take note that the request ended with a failed start, which has its own record."""
        self.late_facts[names.STEP] = names.HANDSHAKE

    def note_unserved(self) -> None:
        """Take the server's word that it has no tool or prompt of this name."""
        self.is_unserved = True

    def note_rerun(self) -> None:
        """Take note that the task's work will run again, so this run does not end the task."""
        self.will_rerun = True

    def note_logged_error(self) -> None:
        """Take note that the server logged an error, which makes a success a handled failure."""
        self.logged_error = True

    def note_unwinding(self, error: BaseException) -> None:
        """Keep structlog's variables as they are, before this exception unbinds them."""
        self.unwound_variables = id(error), dict(self.variables)

    def abandon(self) -> None:
        """Stop serving the request. A forked child calls this, as the request is its parent's."""
        self.listener, self.done = None, True

    def with_listener_of(self, other: Call) -> Call:
        """Return a copy whose log messages go to the client of another call."""
        twin = copy(self)
        twin.listener = other.listener
        return twin


current = cast("ContextVar[Call | None]", request.current)
"""The call that is being served. The floors below read the same variable as a `CallView`."""


def being_served() -> list[Call]:
    """Return the calls that this process is serving now."""
    return cast("list[Call]", list(in_flight.requests()))
