"""Secrets in everyday places: addresses, commands, header dumps, models and folded lines."""

import argparse
import io
import json
import logging
import pprint
import subprocess
import textwrap
from pathlib import Path
from urllib.parse import urlparse, urlsplit

import attrs
import httpx2
import pydantic
import pytest
import urllib3
from pydantic import AliasChoices, AliasPath, BaseModel, Field
from rich.console import Console
from rich.logging import RichHandler
from rich.panel import Panel

from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.redact.values import clean, clean_text

KEY = "Zq8vK3mWx7Lp2RtY9bNc4HdF6gJs1AeU"
HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
PASSWORD = "swordfish"

# In these, KEY_, HEX_ and PW_ stand for the secrets above.
TEXTS = r"""
GET https://api.telegram.org/bot123456789:PW_/getMe
POST /file/bot123456789%3AKEY_/photo.jpg HTTP/1.1
the bot is 123456789:AAKEY_
Max retries exceeded with url: /services/T0000AAAA/B0000BBBB/KEY_ (Caused by
https://hooks.slack.com/services/T0/B0/PW_
https://hooks.slack.com/triggers/T0000AAAA/1234567890/HEX_
https://hooks.slack.com/workflows/T0000AAAA/A0000BBBB/12345/KEY_
https://discord.com/api/webhooks/123456789012345678/KEY_
https://discordapp.com/api/v10/webhooks/123456789012345678/KEY_?wait=true
https://x.webhook.office.com/webhookb2/1111-22@3333-44/IncomingWebhook/HEX_/5555-66
https://hooks.zapier.com/hooks/catch/123456/PW_/
https://mcp.zapier.com/api/mcp/s/KEY_/mcp
https://maker.ifttt.com/trigger/door/with/key/KEY_
https://hook.eu1.make.com/HEX_
https://chat.example.com/hooks/HEX_
https://open.feishu.cn/open-apis/bot/v2/hook/HEX_
wss://mainnet.infura.io/ws/v3/HEX_
https://eth-mainnet.g.alchemy.com/v2/KEY_
https://cool-name.quiknode.pro/HEX_/
https://rpc.ankr.com/eth/HEX_
https://v6.exchangerate-api.com/v6/HEX_/latest/USD
https://hc-ping.com/HEX_
https://example.com/api/token/KEY_/items
https://example.com/reset-password/KEY_
https://HEX_@o1.ingest.sentry.io/42
https://HEX_:PW_@sentry.example.com/42
https://KEY_:x-oauth-basic@github.com/a/b.git
https://KEY_:@api.example.com/v1
https://example.com/?next=postgres%3A%2F%2Fbob%3APW_%40db
https://api.openweathermap.org/data/2.5/weather?q=Oslo&appid=HEX_
ParseResult(scheme='postgres', netloc='bob:PW_@h', path='/db', params='', query='', fragment='')
SplitResult(scheme='redis', netloc=':PW_@cache.example.com:6379', path='', query='', fragment='')
SplitResult(scheme='https', netloc='user:PW_@example.com', path='', query='', fragment='')
SplitResult(scheme='https', netloc='KEY_@example.com', path='', query='', fragment='')
ParseResultBytes(scheme=b'x', netloc=b'bob:PW_@h', path=b'')
SplitResult(scheme='https', netloc='h', path='/', query='key=PW_', fragment='')
Url(scheme='https', auth='bob:PW_', host='h', port=None)
Command '['mysql', '-u', 'root', '-pPW_']' returned non-zero exit status 1.
Command '('curl', '-u', 'bob:PW_', 'h')' timed out after 5 seconds
Command 'sshpass -p PW_ ssh h' returned non-zero exit status 5.
CompletedProcess(args=[b'redis-cli', b'-a', b'PW_'], returncode=0)
CompletedProcess(args=[PosixPath('/usr/bin/mysql'), '-pPW_'], returncode=0)
Namespace(db_pass='PW_', verbose=True)
PGPASSWORD=PW_ psql -h db
SSHPASS=PW_ sshpass -e ssh h
env MYSQL_PWD=PW_ mysql
mysql -u root -p"PW_" shop
curl --user=bob:PW_ h
curl -sSu bob:PW_ h
curl -fsSLu bob:PW_ h
curl -H 'X-Api-Key: PW_' h
curl -d 'user=bob&password=PW_' h
aws configure set aws_secret_access_key PW_
npm config set //registry.example.com/:_authToken PW_
vault login hvs.KEY_
openssl enc -aes-256-cbc -k PW_
openssl pkcs12 -passin pass:PW_
keytool -list -storepass PW_
ldapsearch -D cn=admin -w PW_
smbclient //h/share -U bob%PW_
htpasswd -bc users bob PW_
7z x -pPW_ a.7z
mosquitto_pub -u bob -P PW_
java -Ddb.password=PW_ -jar a.jar
echo PW_ | docker login -u bob --password-stdin
kubectl create secret generic db --from-literal=password=PW_
deploy --key KEY_
http -a bob:PW_ example.com
sqlplus scott/PW_@orcl
Driver={ODBC Driver 18};Server=h;UID=sa;PWD={a;b}}PW_};Encrypt=yes
Server=h;User Id=sa;Password=my own PW_;Encrypt=true
Server=h;User Id=sa;Password=my own PW_
Server=h;Password="a""PW_";Encrypt=true
jdbc:sqlserver://h:1433;user=sa;password=PW_;encrypt=true
jdbc:postgresql://h/db?user=bob&password=PW_
jdbc:oracle:thin:scott/PW_@//h:1521/orcl
connecting to scott/PW_@db.example.com:1521/orcl
host=h user=bob password='a PW_' dbname=shop
db.example.com:5432:shop:bob:PW_
bob:PW_@tcp(127.0.0.1:3306)/shop
dsn=bob:a@PW_@unix(/run/mysql.sock)/shop
dsn:bob:PW_@tcp(h:3306)/shop
bob:PW_@/shop
proxy bob:PW_@10.0.0.1:8080
DefaultEndpointsProtocol=https;AccountName=a;AccountKey=KEY_==;EndpointSuffix=core.windows.net
Endpoint=sb://h/;SharedAccessKeyName=root;SharedAccessKey=KEY_=
BlobEndpoint=https://h/;SharedAccessSignature=sv=2020&sig=KEY_
cache.example.com:6380,password=PW_,ssl=True
redis://:PW_@cache:6379/0
postgres://bob:a@b/PW_@h/db
postgres://bob:12/PW_@h/db
postgres://bob@example.com:PW_@h/db
mongodb+srv://bob:a#b?PW_@h/db
send: b'GET / HTTP/1.1\r\nHost: h\r\nX-Api-Key: PW_\r\nAccept: */*\r\n\r\n'
header: Set-Cookie: id=PW_; Path=/
> Authorization: Token PW_
* [HTTP/2] [1] [x-api-key: PW_]
map[Accept:[*/*] Authorization:[Token PW_] X-Api-Key:[PW_]]
http.Header{"X-Api-Key":[]string{"PW_"}}
{ host: 'h', 'x-api-key': 'PW_', cookie: 'a=PW_' }
rawHeaders: [ 'Host', 'h', 'X-Api-Key', 'PW_', 'Accept', '*/*' ]
["Host","h","Authorization","PW_","Accept","*/*"]
Map(1) { 'authorization' => 'PW_' }
{Accept=[*/*], X-Api-Key=[PW_]}
[Accept:"*/*", Authorization:"PW_"]
Config { api_key: Some("a PW_") }
{'HTTP_X_API_KEY': 'PW_', 'HTTP_COOKIE': 'a=PW_', 'QUERY_STRING': 'key=PW_'}
[(b'host', b'h'), (b'x-api-key', b'PW_'), [b'cookie', b'a=PW_']]
[(b'X-Api-Key', b'x-api-key', b'PW_')]
[('Private-Token', 'PW_'), ('Ocp-Apim-Subscription-Key', 'PW_')]
X-Api-Key     KEY_
Authorization Token KEY_
│ api_key │ KEY_ │
https://PW_@o1.ingest.sentry.io/1
scott/PW_@orcl
""".strip().splitlines()

FOLDED = [
    pprint.pformat({"sent": f"Authorization: Bearer {KEY} and more"}, width=40),
    pprint.pformat(f"Authorization: Bearer {KEY * 3}".encode(), width=40),
    "calling with Bearer\nKEY_",
    "password:\nPW_",
    "api_key =\n    'PW_'",
    '{"token":\n"PW_"}',
    "Authorization: Bearer\r\n KEY_ was refused",
    "deploy --password \\\n  PW_ --force",
    "mysql -u root \\\n  -pPW_",
    "the key sk-abcdefgh\nKEY_ was refused",
    "Authorization: Bearer abcd1234\n    KEY_\n    HEX_",
    "INFO     connecting with password:\n         PW_ to the database",
]

ORDINARY = [
    "https://github.com/a/b/commit/HEX_",
    "https://api.example.com/v1/users/HEX_",
    "https://api.example.com/v1/organization_memberships",
    "https://api.github.com/repos/a/b/hooks/12345678",
    "https://docs.example.com/hooks/useSyncExternalStore",
    "https://www.alchemy.com/docs/how-to-get-started-here",
    "ssh://git@github.com/a/b and git@github.com:a/b.git",
    "mailto:bob@example.com from:alice@example.com user:carol@example.com",
    "python:3.12@sha256:HEX_ actions/checkout@v4 npm:left-pad@latest",
    "http://localhost:3000/users/bob@example.com/profile",
    "['Authorization', 'X-Api-Key', 'Cookie', 'Accept']",
    "['token', 'user', 'password', 'host']",
    "git config set user.name bob",
    "sort --key 2 and deploy --key /etc/ssl/site.pem",
    "Enter the password:\nServer started on port 80",
    "password:\nuser: bob",
    "if token:\n    return token",
]


def filled(text):
    return text.replace("KEY_", KEY).replace("HEX_", HEX).replace("PW_", PASSWORD)


def leaks(value, secrets=(KEY, HEX, PASSWORD)):
    """Return each run of six characters of a secret that the value still has."""
    text = json.dumps(value)
    parts = {secret[at : at + 6] for secret in secrets for at in range(len(secret) - 5)}
    return sorted(part for part in parts if part in text)


@pytest.mark.parametrize("text", TEXTS + FOLDED)
def test_a_secret_in_text_is_masked(text):
    cleaned = clean_text(filled(text))

    assert (leaks(cleaned), MASK in cleaned) == ([], True), cleaned


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert clean_text(filled(text)) == filled(text)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("/bot123456789:KEY/getMe", f"/bot123456789:{MASK}/getMe"),
        ("bob:a1@tcp(h:3306)/shop", f"bob:{MASK}@tcp(h:3306)/shop"),
        ("Server=h;Password=a b;Encrypt=true", f"Server=h;Password={MASK};Encrypt=true"),
        ("token=abc123\nServer started", f"token={MASK}\nServer started"),
        ("PASSWORD=abc\nS3BUCKET=logs", f"PASSWORD={MASK}\nS3BUCKET=logs"),
        (f"sent Bearer\n{KEY} to h", f"sent Bearer\n{MASK} to h"),
    ],
)
def test_what_stands_around_a_secret_stays(text, expected):
    assert clean_text(text) == expected


class Aliased(BaseModel):
    api_key: str = Field(PASSWORD, alias="X-Key")
    word: str = Field(PASSWORD, alias="password")
    first: str = Field(PASSWORD, validation_alias=AliasChoices("one", AliasPath("db", "secret")))
    token: str = Field(PASSWORD, serialization_alias="t")
    region: str = Field("eu", alias="Region")


@pydantic.dataclasses.dataclass
class AliasedDataclass:
    word: str = Field(PASSWORD, alias="password")


@attrs.define
class AliasedAttrs:
    word: str = attrs.field(default=PASSWORD, alias="password")
    hidden: str = attrs.field(default=KEY, repr=False)


class Outer(BaseModel):
    models: list[Aliased] = [Aliased()]
    inner: AliasedDataclass = AliasedDataclass()


DATABASE = f"postgres://bob:{PASSWORD}@h/db"
BOT = f"https://api.telegram.org/bot123456789:{KEY}/getMe?key={HEX}"
VALUES = [
    *(parse(url) for parse in (urlparse, urlsplit, httpx2.URL) for url in (DATABASE, BOT)),
    *(parse(url) for parse in (pydantic.AnyUrl, urllib3.util.parse_url) for url in (DATABASE, BOT)),
    urlparse(DATABASE.encode()),
    urlparse(DATABASE)._asdict(),
    list(urlparse(DATABASE)),
    Aliased(),
    AliasedDataclass(),
    AliasedAttrs(),
    Outer(),
    [Path("/usr/bin/mysql"), f"-p{PASSWORD}"],
    [b"deploy", b"--password", PASSWORD.encode()],
    ["aws", "configure", "set", "aws_secret_access_key", PASSWORD],
    ["deploy", "--key", KEY],
    ["Host", "h", "X-Api-Key", PASSWORD],
    ("Authorization", PASSWORD),
    subprocess.CompletedProcess(["curl", "-u", f"bob:{PASSWORD}"], 0),
    subprocess.CalledProcessError(1, ["mysql", f"-p{PASSWORD}"]),
    argparse.Namespace(token=PASSWORD),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_secret_in_a_value_is_masked(value):
    assert leaks(clean({"seen": value})) == []


def test_the_rest_of_a_parsed_url_and_of_a_model_stays():
    assert clean(urlparse(DATABASE)) == f"postgres://bob:{MASK}@h/db"
    assert clean(Aliased()) == {"Region": "eu"} | dict.fromkeys(
        ("X-Key", "password", "first", "t"), MASK
    )


def through_rich(message, width):
    """Return the message in each of Rich's layouts."""
    console = Console(file=io.StringIO(), width=width)
    record = logging.LogRecord("app", logging.INFO, "server.py", 12, message, (), None)
    handler = RichHandler(console=console)
    writers = [lambda: handler.emit(record)] * 2  # The second record has no time.
    writers += [lambda: console.log(message), lambda: console.print(Panel(message))]
    for write in [*writers, lambda: console.print(message)]:
        with console.capture() as captured:
            write()
        yield captured.get()


SECRETS = [
    f"Authorization: Bearer {KEY}",
    f"Bearer {KEY}{HEX}{KEY}",
    f"password: {PASSWORD}",
    f"--token {HEX}",
    f"api_key={KEY}{HEX}",
    f"eyJ{KEY}.{HEX}{KEY}.{KEY}",
    f"postgres://bob:{KEY}{HEX}@db.example.com/shop",
    f"https://api.telegram.org/bot123456789:{KEY}/getMe",
    f"{{'user': 'bob', 'password': '{PASSWORD} {PASSWORD}'}}",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY}{HEX}\n{KEY}\n-----END OPENSSH PRIVATE KEY-----",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_masked_wherever_a_logger_folds_it(secret):
    for words in range(12):
        message = f"{'go on '[: words % 6]} calling {'upstream ' * words}{secret}"
        wrapped = textwrap.fill(message, 80)
        for text in [wrapped, *through_rich(message, 80), *through_rich(message, 100)]:
            assert leaks(clean_text(text)) == [], clean_text(text)
            assert leaks(Redactor().lines(text.split("\n"))) == [], text
            assert "calling" in clean_text(text)
