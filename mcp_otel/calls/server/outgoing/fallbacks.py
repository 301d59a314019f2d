"""Answer sampling and roots requests from the server's own settings, in the client's place.

`to_client.ask` does this for every request to the client. Where fallbacks `are_on`, an adapter does
two more things. It shows the server's code the `widened` capabilities, so that the code does ask,
and it runs the handler through `in_rounds`.
"""

from collections.abc import Awaitable, Callable, Mapping

from mcp_otel.calls.call import Call
from mcp_otel.calls.server.outgoing import deprecations
from mcp_otel.core.protocol import INTERNAL_ERROR, MODERN, ROOTS, SAMPLING, Json
from mcp_otel.core.request import Server
from mcp_otel.process.runtime import runtime

CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
MAX_ROUNDS = 10

_PROVIDER_MODES = ("fallback", "provider")


def are_on(server: Server) -> bool:
    """Whether the settings let this server answer sampling or roots requests itself."""
    return server.settings.sampling in _PROVIDER_MODES or bool(runtime.settings.roots)


def widened(server: Server, capabilities: object) -> Json:
    """Return the capabilities to show the server's code, given those that the client declared."""
    shown = dict(_as_object(capabilities))
    if server.settings.sampling in _PROVIDER_MODES:
        shown["sampling"] = {"tools": {}, **_as_object(shown.get("sampling"))}
    if runtime.settings.roots:
        shown["roots"] = _as_object(shown.get("roots"))
    return shown


def reason(call: Call, method: str, params: Json, *, has_channel: bool) -> str | None:
    """Return why the server answers this question itself, or None if the client is to."""
    mode = call.server.settings.sampling
    if method == SAMPLING and mode == "provider":
        return "policy"
    if (method, mode) != (SAMPLING, "fallback") and not (
        method == ROOTS and runtime.settings.roots
    ):
        return None
    capabilities = _client_capabilities(call)
    if capabilities is None or not has_channel:
        return "no_back_channel"
    offer = capabilities.get(method.partition("/")[0])
    if params.get("tools") is not None or params.get("toolChoice") is not None:
        offer = _as_object(offer).get("tools")
    return "unsupported" if offer is None else None


async def answer(call: Call, method: str, params: Json, why: str) -> Json:
    """Answer in the client's place, or raise the SDK's error. `why` comes from `reason`."""
    if method == ROOTS:
        from mcp_otel.calls.server.outgoing import roots

        return roots.listing()
    from mcp_otel.calls.sampling import exchanges

    return await exchanges.ask_provider(call, params, why)


async def in_rounds(call: Call, handler: Callable[[Json], Awaitable[Json]]) -> Json:
    """Call the handler, and call it again with our answers for as long as it asks for them.

    If it also has questions for the client, ours wait for the retry that brings those answers.
    """
    params = call.message.params
    ours, call.kept_questions = call.kept_questions, None
    for _ in range(MAX_ROUNDS + 1):
        if ours:
            answers = {name: await _answer_in_result(call, *ours[name]) for name in ours}
            params = {**params, "inputResponses": {**_responses(params), **answers}}
        result = await handler(params)
        if result.get("resultType") != "input_required":
            return result
        ours, theirs = _split_questions(call, _as_object(result.get("inputRequests")))
        if not ours:
            return result
        if theirs:
            call.kept_questions = ours
            return {**result, "inputRequests": theirs}
        params = {key: params[key] for key in params.keys() - {"inputResponses", "requestState"}}
        if result.get("requestState") is not None:
            params["requestState"] = result["requestState"]
    why = f"The server still asked for sampling or roots after {MAX_ROUNDS} rounds of answers."
    raise call.server.error(INTERNAL_ERROR, why)


def refuse_if_deprecated(call: Call, method: str, params: Json) -> None:
    """Count what is deprecated in a question, and raise the SDK's error if it is not allowed."""
    if refusal := deprecations.use_in_asking(call, method, params):
        if method == SAMPLING:
            from mcp_otel.calls.sampling import exchanges

            exchanges.note_refused(call, params, "denied", refusal)
        raise refusal


async def _answer_in_result(call: Call, method: str, params: Json, why: str) -> Json:
    refuse_if_deprecated(call, method, params)
    return await answer(call, method, params, why)


def _split_questions(call: Call, questions: Json) -> tuple[dict[str, tuple[str, Json, str]], Json]:
    ours, theirs = {}, {}
    for name, asked in questions.items():
        method, params = (
            str(_as_object(asked).get("method")),
            _as_object(_as_object(asked).get("params")),
        )
        if why := reason(call, method, params, has_channel=True):
            ours[name] = method, params, why
        else:
            theirs[name] = asked
    return ours, theirs


def _client_capabilities(call: Call) -> Json | None:
    """Return the client's capabilities, or None for a stateless server of an older revision."""
    message = call.message
    if CAPABILITIES_KEY in message.meta and message.protocol >= MODERN:
        return _as_object(message.meta[CAPABILITIES_KEY])
    return message.session.capabilities if message.session else None


def _responses(params: Json) -> Json:
    return _as_object(params.get("inputResponses"))


def _as_object(value: object) -> Json:
    return value if isinstance(value, Mapping) else {}
