"""The error of a call to the server's own model, and which failed calls a provider may bill."""

import re

# With these statuses, a gateway or the provider gave up waiting for a model that may have gone on.
GAVE_UP = (408, 499, 502, 504, 520, 524)
_NEVER_SENT = re.compile(r"Connect(Error|Timeout|or)|PoolTimeout|ConnectionRefused|ProxyError")
_BROKEN_OFF = re.compile(
    r"Timeout|Cancelled|(Read|Write|RemoteProtocol|JSONDecode|Payload)Error|ConnectionReset"
    r"|Disconnected|UnknownApiResponse"
)


class ModelError(RuntimeError):
    """Says what to mend. It holds no key, and chains to no error of a provider, which might."""

    def __init__(
        self,
        message: str,
        outcome: str = "error",
        *,
        error_type: str | None = None,
        is_outage: bool = False,
        may_be_billed: bool = False,
    ) -> None:
        """With `is_outage`, the profile's next model is tried."""
        super().__init__(message)
        self.outcome, self.error_type = outcome, error_type or outcome
        self.is_outage, self.may_be_billed = is_outage, may_be_billed


def may_be_billed(error: BaseException | None) -> bool:
    """Whether an error says that a request left, and that its whole answer never came.

    Each client has its own HTTP library, so the errors are known by their names.
    """
    chain: list[BaseException] = []
    while error and error not in chain:
        if isinstance(error, ModelError):
            return error.may_be_billed
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        if isinstance(status, int):
            return status in GAVE_UP or status < 300
        chain.append(error)
        error = error.__cause__
    kinds = " ".join(type(link).__name__ for link in chain)
    return bool(_BROKEN_OFF.search(kinds)) and not _NEVER_SENT.search(kinds)
