"""Find the secrets of a command line that no flag's name gives away, such as `mysql -pSECRET`."""

import re
from collections.abc import Callable, Iterator, Sequence

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent
from mcp_otel.core.redact.secret_shapes.redis import is_acl_password

# Each program has the flags whose secret is the next argument, then those with the secret attached.
_PASSWORD_FLAGS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "curl": (("-u", "--user", "-U", "--proxy-user", "-b"), ("-u", "--user=", "--proxy-user=")),
    "login": (("-p",), ()),  # docker, podman, helm, az, oc
    "openssl": (("-k", "-K"), ()),
    "ssh-keygen": (("-N", "-P"), ()),
    "sshpass": (("-p",), ("-p",)),
    "lftp": (("-u",), ()),
    **dict.fromkeys(("redis-cli", "valkey-cli", "http", "https", "xh"), (("-a",), ())),
    **dict.fromkeys(("smbclient", "rpcclient"), (("-U", "--user"), ("-U", "--user="))),
    **dict.fromkeys(("ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami"), (("-w",), ("-w",))),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongorestore"), (("-p",), ())),
    **dict.fromkeys(("mongoexport", "mongoimport", "cqlsh", "cypher-shell"), (("-p",), ())),
    **dict.fromkeys(("twine", "rabbitmqadmin", "beeline"), (("-p",), ())),
    **dict.fromkeys(("mysql", "mysqldump", "mysqladmin", "mysqlimport", "mysqlsh"), ((), ("-p",))),
    **dict.fromkeys(("mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar"), ((), ("-p",))),
    **dict.fromkeys(
        ("zip", "unzip", "sqlcmd", "bcp", "isql", "ipmitool", "mosquitto_pub", "mosquitto_sub"),
        (("-P",), ("-P",)),
    ),
    # These words take no such flag, but a secret may follow them by position.
    **dict.fromkeys(("config", "CONFIG", "configure", "vault", "htpasswd"), ((), ())),
}
_PROGRAM = compiled(
    rf"""\b(?:{"|".join(_PASSWORD_FLAGS)}|(?:AUTH2?|SETUSER|setuser)(?=["']))"""
    r"""(?:\.exe)?(?=\ |(["'])\)?,)"""
)
_SHELL_ARGUMENT = compiled(
    r"""(?:[ ]|\\\r?\n)++
    (?:'([^']*+)'?|"([^"]*+)"?|((?:[^\s'"|;&]|(?<=-[pPu])(?:'[^']*+'|"[^"]*+"))++))""",
    re.VERBOSE,
)
_SWITCHES_THEN_USER = compiled(r"-[fsSLkvi]++u")
_REPR_ITEM = compiled(r"""["']\)?,\s*+b?(?:'((?:[^'\\]|\\.)*+)|"((?:[^"\\]|\\.)*+))""")

_ENUM_NAMES = compiled(r"[A-Z_]++(?: [A-Z_]++){2}")
_BEFORE_REDIS_AUTH = ("redis-cli", "valkey-cli", "HELLO", "hello", "MIGRATE")

# A host's configuration, a container and a process API keep a program and its arguments apart.
PROGRAM_FIELDS = ("command", "entrypoint", "program", "executable", "exe", "binary", "cmd", "path")
ARGUMENT_FIELDS = ("args", "argv", "arguments", "cmd")
_FIELD = r"""\b(?i:{})\\?["']?\ ?[:=]\ ?"""
_PROGRAM_FIELD = compiled(_FIELD.format("|".join(PROGRAM_FIELDS)))
_ARGUMENT_FIELD = compiled(_FIELD.format("|".join(ARGUMENT_FIELDS)))
_STRING = r"""b?(?:\\"((?:(?!\\").)*+)(?:\\")?|"((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?)"""
_LIST_START = compiled(r"[\[(]|\s{1,80}+-\ ")
_LIST_ITEM = compiled(rf"(?:[\[(,]\s*+|\s++-\ )(?:{_STRING}|([^\s,\])]++))")
_SCALAR = compiled(rf"{_STRING}|([^\n,}}]{{1,256}}+)")
_WORD = compiled(r"\S++")
_NESTED_OBJECT = compiled(r"\{[^{}]*+\}")
_MAX_FIELD_DISTANCE_CHARS = 300


def command_secrets(text: str, is_secret: Callable[[str], bool]) -> Iterator[Extent]:
    """Yield the extent of each secret in a shell command or in a list's `repr`, in order."""
    position = 0
    while program := _PROGRAM.search(text, position):
        arguments, position = [program.span()], program.end()
        while found := (_REPR_ITEM if program[1] else _SHELL_ARGUMENT).match(text, position):
            arguments.append(found.span(found.lastindex or 0))
            position = found.end()
        words = [text[start:end] for start, end in arguments]
        for index, kept in secret_arguments(words, is_secret).items():
            yield arguments[index][0] + kept, arguments[index][1]


def split_command_secrets(text: str, is_secret: Callable[[str], bool]) -> Iterator[Extent]:
    """Yield the extent of each secret in `args` beside a `command`, in JSON, YAML or a `repr`."""
    position = 0
    while field := _ARGUMENT_FIELD.search(text, position):
        arguments, position = _words_at(text, field.end(), len(text))
        program = _program_beside(text, field.start(), position) if arguments else []
        extents = program + arguments if program else []
        words = [text[start:end] for start, end in extents]
        for index, kept in secret_arguments(words, is_secret).items():
            if index >= len(program):
                yield extents[index][0] + kept, extents[index][1]


def _program_beside(text: str, start: int, end: int) -> list[Extent]:
    """Return the words of the nearest program field in the object whose arguments are here."""
    limit = end + _MAX_FIELD_DISTANCE_CHARS
    before = list(_PROGRAM_FIELD.finditer(text, max(0, start - _MAX_FIELD_DISTANCE_CHARS), start))
    candidates = [(field, text[field.end() : start], start) for field in before[-1:]]
    if after := _PROGRAM_FIELD.search(text, end, limit):
        candidates.append((after, text[end : after.start()], limit))
    for field, between, stop in candidates:
        if {"{", "}"}.isdisjoint(_NESTED_OBJECT.sub("", between)):
            return _words_at(text, field.end(), stop)[0]
    return []


def _words_at(text: str, position: int, stop: int) -> tuple[list[Extent], int]:
    """Return a field's list items, or the words of its string, and where the value ends."""
    if _LIST_START.match(text, position, stop):
        items = []
        while item := _LIST_ITEM.match(text, position, stop):
            items.append(item.span(item.lastindex or 0))
            position = item.end()
        return items, position
    if scalar := _SCALAR.match(text, position, stop):
        words = _WORD.finditer(text, *scalar.span(scalar.lastindex or 0))
        return [word.span() for word in words], scalar.end()
    return [], position


def secret_arguments(words: Sequence[str], is_secret: Callable[[str], bool]) -> dict[int, int]:
    """Return the index of each secret argument, and how many of its characters are a flag."""
    secrets: dict[int, int] = {}
    separate: tuple[str, ...] = ()
    joined: tuple[str, ...] = ()
    previous, sets_a_user = "", False
    for index, word in enumerate(words):
        if previous in separate or _is_secret_by_position(words, index, is_secret):
            secrets[index] = 0
        elif sets_a_user and is_acl_password(word):
            secrets[index] = 1
        elif word.startswith(joined) and word not in joined:
            secrets[index] = next(len(flag) for flag in joined if word.startswith(flag))
        elif any(flags := _PASSWORD_FLAGS.get(_program_name(word), ((), ()))):
            separate, joined = flags
        previous = "-u" if _SWITCHES_THEN_USER.fullmatch(word) else word
        sets_a_user = sets_a_user or word.endswith(("SETUSER", "setuser"))
    return secrets


def _program_name(path: str) -> str:
    return path[-64:].replace("\\", "/").rpartition("/")[2].removesuffix(".exe")


def _is_secret_by_position(
    words: Sequence[str], index: int, is_secret: Callable[[str], bool]
) -> bool:
    """Whether the word at `index` is a secret because of its place in the command."""
    if _is_redis_password(words, index):
        return True
    match words[max(0, index - 3) : index]:
        case ["config" | "configure", "set", name] | ["CONFIG", "SET", name]:
            return is_secret(name)
        case [*_, "requirepass" | "masterauth"]:
            return any(word.endswith(("SET", "set")) for word in words[:8])
        case [*_, "vault", "login"]:
            return not words[index].startswith("-") and not words[index].isalpha()
    is_last = index == len(words) - 1 > 2
    return is_last and words[0].endswith("htpasswd") and words[1][:1] == "-" and "b" in words[1]


def _is_redis_password(words: Sequence[str], index: int) -> bool:
    """Redis takes `AUTH [user] password` as a command, and as an option of HELLO and MIGRATE."""
    before = words[max(0, index - 2) : index]
    is_last = index + 1 == len(words) or words[index + 1] in ("SETNAME", "KEYS")
    if not is_last or {"AUTH", "AUTH2", "auth"}.isdisjoint(before):
        return False
    if words[0] in ("AUTH", "AUTH2"):
        return not _ENUM_NAMES.fullmatch(" ".join([*before, words[index]]))
    return any(word.endswith(_BEFORE_REDIS_AUTH) for word in words[:8])
