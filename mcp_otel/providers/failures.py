"""The error of a call to the server's own model."""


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
