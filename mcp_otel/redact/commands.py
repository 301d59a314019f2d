"""Find the secrets of a command line whose flag does not say so, such as `mysql -pSECRET`."""

from collections.abc import Iterator, Sequence

from mcp_otel.redact.assignments import Extent
from mcp_otel.redact.patterns import compiled

# For each program: the flags whose value is the next argument, and the one that it is joined to.
_FLAGS = {
    "curl": (("-u", "--user", "-U", "--proxy-user", "-b"), "-u"),
    "login": (("-p",), None),  # docker, podman, helm, az, oc
    "redis-cli": (("-a",), None),
    "sshpass": (("-p",), "-p"),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongorestore"), (("-p",), None)),
    **dict.fromkeys(("mysql", "mysqldump", "mysqladmin", "mariadb"), ((), "-p")),
    **dict.fromkeys(("zip", "unzip", "sqlcmd"), (("-P",), None)),
}
_PROGRAM = compiled(rf"""\b(?:{"|".join(_FLAGS)})(?:\.exe)?(?=\ |(["']),)""")
_ARGUMENT = compiled(r"""[ ]++(?:'([^']*+)'?|"([^"]*+)"?|((?:[^\s'"|;&]|(?<=-[pu])'[^']*+')++))""")
_ITEM = compiled(r"""["'],\s*+(?:'((?:[^'\\]|\\.)*+)|"((?:[^"\\]|\\.)*+))""")


def command_secrets(text: str) -> Iterator[Extent]:
    """Yield the extent of each such secret in a shell command or in a list's `repr`, in order."""
    position = 0
    while program := _PROGRAM.search(text, position):
        arguments, position = [program.span()], program.end()
        while found := (_ITEM if program[1] else _ARGUMENT).match(text, position):
            arguments.append(found.span(found.lastindex or 0))
            position = found.end()
        words = [text[start:end] for start, end in arguments]
        for index, kept in secret_arguments(words).items():
            yield arguments[index][0] + kept, arguments[index][1]


def secret_arguments(words: Sequence[object]) -> dict[int, int]:
    """Return the index of each secret argument, and how many of its characters are a flag."""
    secrets: dict[int, int] = {}
    separate: tuple[str, ...] = ()
    joined = previous = None
    for index, word in enumerate(words):
        if type(word) is not str:
            continue
        if previous in separate:
            secrets[index] = 0
        elif joined and word.startswith(joined) and word != joined:
            secrets[index] = len(joined)
        elif flags := _FLAGS.get(word[-64:].rpartition("/")[2].removesuffix(".exe")):
            separate, joined = flags
        previous = word
    return secrets
