"""Find the secrets of a command line whose flag does not say so, such as `mysql -pSECRET`."""

import re
from collections.abc import Callable, Iterator, Sequence

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent

# For each program: the flags whose value is the next argument, and those that it is joined to.
_FLAGS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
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
    # These take no such flag, but a secret may follow its name or a subcommand.
    **dict.fromkeys(("config", "configure", "vault", "htpasswd"), ((), ())),
}
_PROGRAM = compiled(rf"""\b(?:{"|".join(_FLAGS)})(?:\.exe)?(?=\ |(["'])\)?,)""")
_ARGUMENT = compiled(
    r"""(?:[ ]|\\\r?\n)++
    (?:'([^']*+)'?|"([^"]*+)"?|((?:[^\s'"|;&]|(?<=-[pPu])(?:'[^']*+'|"[^"]*+"))++))""",
    re.VERBOSE,
)
_SWITCHES_THEN_USER = compiled(r"-[fsSLkvi]++u")
_ITEM = compiled(r"""["']\)?,\s*+b?(?:'((?:[^'\\]|\\.)*+)|"((?:[^"\\]|\\.)*+))""")


def command_secrets(text: str, is_secret: Callable[[str], bool]) -> Iterator[Extent]:
    """Yield the extent of each such secret in a shell command or in a list's `repr`, in order."""
    position = 0
    while program := _PROGRAM.search(text, position):
        arguments, position = [program.span()], program.end()
        while found := (_ITEM if program[1] else _ARGUMENT).match(text, position):
            arguments.append(found.span(found.lastindex or 0))
            position = found.end()
        words = [text[start:end] for start, end in arguments]
        for index, kept in secret_arguments(words, is_secret).items():
            yield arguments[index][0] + kept, arguments[index][1]


def secret_arguments(words: Sequence[str], is_secret: Callable[[str], bool]) -> dict[int, int]:
    """Return the index of each secret argument, and how many of its characters are a flag."""
    secrets: dict[int, int] = {}
    separate: tuple[str, ...] = ()
    joined: tuple[str, ...] = ()
    previous = ""
    for index, word in enumerate(words):
        if previous in separate or _is_operand(words, index, is_secret):
            secrets[index] = 0
        elif word.startswith(joined) and word not in joined:
            secrets[index] = next(len(flag) for flag in joined if word.startswith(flag))
        elif any(flags := _FLAGS.get(word[-64:].rpartition("/")[2].removesuffix(".exe"), ((), ()))):
            separate, joined = flags
        previous = "-u" if _SWITCHES_THEN_USER.fullmatch(word) else word
    return secrets


def _is_operand(words: Sequence[str], index: int, is_secret: Callable[[str], bool]) -> bool:
    """Whether this word is a secret by its place in the command."""
    match words[max(0, index - 3) : index]:
        case ["config" | "configure", "set", name]:
            return is_secret(name)
        case [*_, "vault", "login"]:
            return not words[index].startswith("-") and not words[index].isalpha()
    is_last = index == len(words) - 1 > 2
    return is_last and words[0].endswith("htpasswd") and words[1][:1] == "-" and "b" in words[1]
