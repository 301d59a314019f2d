"""Mask the arguments in a library's message that Rich has folded over the lines of its column."""

import builtins
import re

from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.errors import QUOTING_LIBRARIES
from mcp_otel.core.redact.queries import without_url_data
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.process.runtime import runtime

_IN_COLUMN = " " * 8
_NEW_RECORD = re.compile(r"\s*(?:\[[^\]]{5,40}\] )?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) ")
_SOURCE = re.compile(r"[\w.-]+\.py:[0-9]+")
_BEFORE_INPUT = re.compile(
    r"HTTP Request:|(?:for|with) url|Redirect location:|\)':|Resource ['\"]|input_value="
    r"|(?:Unknown|reading|creating) resource"
)
# An SDK says these of a resource's URI, or of a part of it that it could not convert.
_ABOUT_URI = re.compile(r"Resource ['\"]|with base 10: |string to float: ")
_QUOTED_WORD = re.compile(r"(?<!\S)'[^'\s]++'")
_BEFORE_ANSWER = re.compile(r"Error code: [0-9]{3} -")
_URL_START = re.compile(r"""["']?(?:https?://|/)""")
_AFTER_URL = ('"HTTP/', "(Caused")
_BARE_ERROR = re.compile(r"([A-Z]\w*(?:Error|Exception|Schema|URL|Expired|Timeout)):")
_LANGUAGES_ERRORS = {*vars(builtins), "RangeError"} - {"ConnectionError"}  # requests has one too.
_ROWS_OF_INPUT = 4
_NARROWEST_COLUMN = 30


class FoldedArguments:
    """Masks arguments in one stream, whose lines it must be given in order."""

    def __init__(self) -> None:
        self._last_words: list[str] = []
        self._rows_left = 0
        self._is_in_url = self._is_in_answer = False

    def mask(self, line: str) -> str:
        """Return the stream's next line, with a caller's arguments masked."""
        is_first = bool(_NEW_RECORD.match(line))
        words = [word for word in line.split() if not _SOURCE.fullmatch(word)]
        if is_first or not (words and line.startswith(_IN_COLUMN)):
            self._last_words, self._rows_left = [], 0
            self._is_in_url = self._is_in_answer = False
        is_library_error = bool(words) and _may_be_library_error(words[0])
        if not (is_first or line.startswith(_IN_COLUMN)):
            return arguments.hidden(line) if is_library_error or _ABOUT_URI.search(line) else line
        if self._is_in_answer:  # A model provider's answer may echo the prompt.
            return MASK
        unfolded, self._last_words = " ".join(self._last_words + words), words[-3:]
        self._is_in_answer = bool(_BEFORE_ANSWER.search(unfolded) and arguments.in_scope())
        if is_library_error or _BEFORE_INPUT.search(unfolded) or _ABOUT_URI.search(unfolded):
            self._rows_left = _ROWS_OF_INPUT
        if not self._rows_left:
            # A quoted value that begins a row has been parted from the words that tell of it.
            is_parted = not is_first and words and _QUOTED_WORD.match(words[0])
            is_strict = runtime.settings.capture_content == "false"
            return arguments.hidden(line) if is_parted and is_strict else line
        # Rich breaks only a word that has a whole line to itself.
        may_be_broken = len(words) == 1 and len(words[0]) >= _NARROWEST_COLUMN
        self._rows_left -= not may_be_broken
        return re.sub(r"\S+", lambda found: self._mask_word(found[0], may_be_broken), line)

    def _mask_word(self, word: str, may_be_broken: bool) -> str:
        was_in_url, self._is_in_url = self._is_in_url, False
        if was_in_url and not word.startswith(_AFTER_URL):
            self._is_in_url = may_be_broken
            return MASK
        if _URL_START.match(word):
            self._is_in_url = may_be_broken
            start, _, last_segment = word.rpartition("/")
            if may_be_broken and "?" not in word and not start.endswith("/"):
                word = f"{start}/{last_segment and MASK}"
            return without_url_data(word)
        if may_be_broken and "://" in word:  # This is a resource's URI.
            self._is_in_url = True
            return MASK
        return MASK if any(sent.are_in(word) for sent in arguments.in_scope()) else word


def _may_be_library_error(first_word: str) -> bool:
    """Rich and Node print no module, so any error but the language's own may be a library's."""
    if bare := _BARE_ERROR.fullmatch(first_word):
        return bare[1] not in _LANGUAGES_ERRORS and runtime.settings.capture_content == "false"
    return first_word.startswith(QUOTING_LIBRARIES)
