"""Choose ids for the proxy's own requests, so that a server takes them as it takes the host's."""

from collections.abc import Container

# Hosts count up from 0 or 1, and some servers keep an id in 32 bits.
_FIRST = 2**31 - 1


class OwnIds:
    """The ids of the proxy's requests that the server has not answered yet.

    Some servers take 7 and "7" for one id, so both spellings count as the same.
    """

    def __init__(self, *hosts_ids: Container[object]) -> None:
        self._hosts_ids = hosts_ids
        self._next = _FIRST
        self._unanswered: set[str] = set()
        self.are_strings = False
        """Whether the host's latest id was a string."""

    def __contains__(self, request_id: object) -> bool:
        return str(request_id) in self._unanswered

    def new(self) -> int | str:
        """Return an id of the host's kind that no request in flight has."""
        while any(self._next in ids or str(self._next) in ids for ids in self._hosts_ids):
            self._next -= 1
        number, self._next = self._next, self._next - 1
        self._unanswered.add(str(number))
        return str(number) if self.are_strings else number

    def takes(self, response_id: object) -> bool:
        """Whether a response answers a request of the proxy's. Its id is then free again."""
        is_ours = response_id in self
        self._unanswered.discard(str(response_id))
        return is_ours
