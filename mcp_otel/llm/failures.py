"""The error of a call to the server's own model, and which failed calls a provider may bill."""

import re

# With these statuses, a gateway or the provider gave up waiting for a model that may still run.
TIMEOUT_STATUSES = (408, 499, 502, 504, 520, 524)
_NEVER_SENT = re.compile(r"Connect(Error|Timeout|or)|PoolTimeout|ConnectionRefused|ProxyError")
_BROKEN_OFF = re.compile(
    r"Timeout|Cancelled|(Read|Write|RemoteProtocol|JSONDecode|Payload)Error|ConnectionReset"
    r"|Disconnected|UnknownApiResponse"
)


class ModelError(RuntimeError):
    """A refused or failed call to the server's own model. The message says what to change.

    It is never chained to the provider's exception, whose text may hold an API key.
    """

    def __init__(
        self,
        message: str,
        outcome: str = "error",
        *,
        error_type: str | None = None,
        is_outage: bool = False,
        may_be_billed: bool = False,
    ) -> None:
        """`is_outage` means that the profile's next model should be tried."""
        super().__init__(message)
        self.outcome, self.error_type = outcome, error_type or outcome
        self.is_outage, self.may_be_billed = is_outage, may_be_billed


def may_be_billed(error: BaseException | None) -> bool:
    """Whether an error shows that a request was sent, but its answer did not arrive in full.

    Each client has its own HTTP library, so the errors are recognised by their class names.
    """
    chain: list[BaseException] = []
    while error and error not in chain:
        if isinstance(error, ModelError):
            return error.may_be_billed
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        if isinstance(status, int):
            return status in TIMEOUT_STATUSES or status < 300
        chain.append(error)
        error = error.__cause__
    kinds = " ".join(type(link).__name__ for link in chain)
    return bool(_BROKEN_OFF.search(kinds)) and not _NEVER_SENT.search(kinds)
