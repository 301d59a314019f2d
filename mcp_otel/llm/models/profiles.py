"""Choose among the models of `MCP_OTEL_MODELS`. A caller cannot name any other model."""

from mcp_otel.core.protocol import Json
from mcp_otel.core.setting_values import Profile
from mcp_otel.llm.failures import ModelError
from mcp_otel.process.runtime import runtime

_EXAMPLE = "fast=openai-chat:gpt-4o-mini"
_MIN_PRIORITY = 0.5


def named(name: str | None) -> Profile:
    """Return the profile of this name, or the first profile if the name is None."""
    profiles = _configured()
    if name is None:
        return profiles[0]
    for profile in profiles:
        if profile.name == str(name).strip().lower():
            return profile
    known = ", ".join(profile.name for profile in profiles)
    raise ModelError(
        f"No profile is named {name!r:.80}. Use one of {known}, or add it to MCP_OTEL_MODELS.",
        "denied",
    )


def preferred(preferences: object) -> Profile:
    """Return the profile for a sampling request's `modelPreferences`, with a hinted model first.

    Behind the proxy no SDK has validated the preferences, so malformed ones are ignored.
    """
    profiles, given = _configured(), preferences if isinstance(preferences, dict) else {}
    hints = given.get("hints")
    for hint in hints if isinstance(hints, list) else ():
        name = hint.get("name") if isinstance(hint, dict) else None
        if isinstance(name, str) and (hinted := _hinted(profiles, name.strip().lower())):
            return hinted
    quality = _priority(given, "intelligence")
    economy = max(_priority(given, "cost"), _priority(given, "speed"))
    if quality == economy or max(quality, economy) < _MIN_PRIORITY:
        wanted = "balanced"
    else:
        wanted = "high_quality" if quality > economy else "fast"
    return next((profile for profile in profiles if profile.name == wanted), profiles[0])


def _priority(preferences: Json, name: str) -> float:
    priority = preferences.get(f"{name}Priority")
    return priority if isinstance(priority, int | float) else 0


def _configured() -> tuple[Profile, ...]:
    if not runtime.settings.models:
        raise ModelError(
            f"No model may be called: MCP_OTEL_MODELS is not set, or not valid. "
            f"Set it to profiles such as {_EXAMPLE}.",
            "denied",
        )
    return runtime.settings.models


def _hinted(profiles: tuple[Profile, ...], hint: str) -> Profile | None:
    """Return the profile that a hint matches, with the matching model first.

    A whole name wins over a part of one, and a profile's first model wins over a fallback.
    """
    matches = [
        (hint not in (model.lower(), bare), rank, order, model)
        for order, profile in enumerate(profiles)
        for rank, model in enumerate(profile.models)
        if hint in (bare := model.lower().partition(":")[2]) or hint == model.lower()
    ]
    if not (hint and matches):
        return None
    *_, order, model = min(matches)
    name, models = profiles[order]
    return Profile(name, (model, *(other for other in models if other != model)))
