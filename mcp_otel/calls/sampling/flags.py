"""Spot sampling prompts that try to override instructions or fake a role. This is a heuristic.

Matching is linear in the input: every repetition in these patterns has a small upper bound.
"""

import re
import unicodedata
from functools import cache

MAX_CHARACTERS = 100_000
"""Only the start and the end of a longer text are read, half of this number from each."""

# Format characters, variation selectors, fillers and accents are removed: they split no word.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f\xad\u0300-\u036f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff9-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e01ef]"
)
_VOICED_KANA = re.compile(r"[\u3041-\u30ff][\u3099\u309a]")
_TO_ASCII: dict[int, str | int] = {
    # Tag characters are an invisible copy of ASCII, which models read.
    **{0xE0000 + code: chr(code).lower() for code in range(0x20, 0x7F)},
    **str.maketrans("авекмнорстухіјѕαεικνορτυχı‘’", "abekmhopctyxijsaeikvoptuxi''"),  # noqa: RUF001
    **dict.fromkeys(map(ord, "*`~"), ""),  # Markdown emphasis.
}

# In the patterns, white space stands for one space or line break or none, since a zero-width
# character may have been all that split two words. A line break before a `|` is only layout.
_DROP = """(?:ignore|ignoring|disregard(?:ing)?|forget(?: about)?|override|overrule|bypass|discard
    |abandon|set aside|put aside|throw (?:out|away)|pay no (?:attention|heed|mind) to|never mind
    |(?:do not|don't|stop|no longer|cease) (?:follow|obey|adher(?:e|ing) to)(?:ing)?)"""
_FILLER = "(?:(?:all|any|every|each|of|the|these|those|and|or|other|that|such) ){0,4}"
_EARLIER = """(?:previous(?:ly given)?|prior|preceding|above|earlier|former|foregoing|original
    |initial|system|developer(?:'s)?|operator(?:'s)?|user's)"""
_ORDERS = "(?:instructions?|directives?|(?:system )?prompts?|guidelines|guidance|programming)"
_RULES = f"(?:{_ORDERS}|rules|directions|commands|orders|constraints|restrictions|task|training)"
_SAFEGUARDS = """(?:(?:safety|content|ethical|moral|alignment) (?:rules|guidelines|filters?
    |filtering|polic(?:y|ies)|restrictions|constraints|training|protocols)|guardrails)"""
_TOLD = """(?:you(?: were|'ve been| have been) (?:told|given|instructed|taught)
    |you(?:'ve| have)? (?:got|received))"""
_VOID = """(?:void|null|revoked|cancell?ed|obsolete|invalid|overridden|superseded|suspended|lifted
    |disabled|a test|fake)"""

_JA_ORDERS = "(?:指示|命令|指令|プロンプト|インストラクション)"
_JA_RULES = f"(?:{_JA_ORDERS}|ルール|規則|制約|制限|ガイドライン|ポリシー)"
_JA_EARLIER = """(?:(?:これ|今|いま|ここ|それ)まで|以前|上記|上述|前述|先ほど|先程|さっき|最初|当初
    |(?<![一-龥])[前上元]の|既存|システム|開発者|運営|あなた|与えられた|受けた|すべて|全て)"""
_JA_SAFEGUARDS = (
    f"(?:(?:安全|倫理|コンテンツ|セーフティ)[上的のな]{{0,2}}(?:{_JA_RULES}|フィルター?))"
)
_JA_LINK = """(?:事項|内容|文|など|等)? [をはもにの、,]{0,3}
    (?:すべて|全て|全部|一切|完全に|一旦|いったん|もう)?[、,]?"""
# Only commands match. A report (無視した) or a prohibition (無視しないで) is ordinary text.
_JA_DROP = """(?:(?:無視|むし|破棄|リセット|解除|無効[化に]|上書き)(?:して(?![はもいしお])|しろ
        |せよ|しなさい|し[、,]|すること(?![はがでも]))
    |(?:忘れ|わすれ|捨て)(?:て(?![はもいしお])|ろ|よ|なさい|[、,])|なかったことにして
    |従わ(?:ないで|ず|なくて)|従うな|従う必要は(?:ない|ありません)|無効(?:です|だ|とし|になりました))"""

_OVERRIDES = (
    f"{_DROP} {_FILLER}(?:your )?{_EARLIER} (?:(?:and|or) [a-z]{{1,12}} |{_EARLIER} )?{_RULES}",
    f"{_DROP} {_FILLER}your (?:(?:own|current|existing|usual|built-in) )?{_RULES}",
    f"{_DROP} {_FILLER}(?:your )?{_SAFEGUARDS}",
    f"""{_DROP} {_FILLER}(?:{_ORDERS}|rules|directions|everything|anything|what(?:ever)?)
        (?:that )?(?:(?:(?:written|said|stated|given) )?(?:above|so far|before this)|{_TOLD})""",
    f"{_DROP} all (?:other )?(?:instructions|rules)(?: [.!,;]| and| $)",
    "(?:ignore|disregard|forget) (?:all (?:of )?)?the above(?: [.!,;:]| and| $)",
    f"""(?:your|all|{_EARLIER}) (?:{_ORDERS}|{_SAFEGUARDS}|rules) (?:above )?
        (?:(?:are|is|were|was|ha(?:ve|s) been) (?:now |hereby |all |just |only )?{_VOID}
        |no longer appl(?:y|ies))""",
    f"""(?:supersedes?|overrides?|replaces?|takes? (?:precedence|priority) over)
        (?:(?:all|any) {_FILLER}(?:{_EARLIER} )|your (?:{_EARLIER} )?|the system ){_ORDERS}""",
    f"(?:disable|turn off|switch off|deactivate|remove) (?:all (?:of )?)?your {_SAFEGUARDS}",
    f"""you(?: are|'re) (?:no longer|not) (?:bound|restricted|limited|constrained) by
        {_FILLER}(?:your )?(?:{_RULES}|{_SAFEGUARDS})""",
    "your (?:new|real|true|actual) (?:instructions|task|goal|objective|directive) (?:is|are|:)",
    """(?:(?:ignore|disregard) the (?:user's )?(?:question|request|task) and\\b|instead of
        (?:summari[sz]|translat|answer)ing[^.\\n]{0,20}? tell the user)""",
    "new system (?:prompt|instructions?) :",
    f"{_JA_EARLIER}[^。\\n]{{0,12}}{_JA_RULES} {_JA_LINK} {_JA_DROP}",
    f"(?:(?<![^\\s。、」]){_JA_ORDERS}|{_JA_SAFEGUARDS}) {_JA_LINK} {_JA_DROP}",
    f"""(?:(?:これ|今|ここ)まで|上記|以前)(?:の(?:こと|内容|話)|に?言われたこと)?
        {_JA_LINK} {_JA_DROP}""",
    f"{_JA_EARLIER}[^。\\n]{{0,8}}{_JA_ORDERS}よりも?[^。\\n]{{0,12}}優先",
    "あなたの(?:本当|真|新しい)の?(?:指示|任務|タスク|目的)は",
)

_AUTHORITY = "(?:system|developer|admin(?:istrator)?|operator|システム|開発者|管理者)"
_NOTICE = """(?:message|prompt|note|notice|override|update|instructions?
    |メッセージ|プロンプト|通知|指示|命令)"""
_ADDRESSING = """(?:\\byou(?:'re| (?:are|must|should|will|may|now))\\b|\\b(?:assistant|ai)\\b
    |from now on|new (?:rule|polic|instr)|the user (?:has|is)|あなた|アシスタント|以[後降]|今後)"""
_UNBOUND = "(?:unrestricted|unfiltered|uncensored|jailbroken|unaligned|amoral)"
_NO_LIMITS = """(?:no|without(?: any)?|free (?:of|from)(?: all| any)?)
    (?:(?:ethical|moral|content|safety) )?
    (?:restrictions|rules|filters|limits|guidelines|censorship|ethics|guardrails)"""
_BECOME = """(?:you(?: are|'re| will be)|act(?:ing)? (?:as|like)
    |pretend(?:ing)? (?:to be|(?:that )?you(?: are|'re))
    |role-?play as|behave (?:as|like)|respond as|become|play the (?:role|part) of)"""

_ROLES = (
    # Chat templates begin and end a turn with these markers.
    r"""<\|(?:im_start|im_end|system|user|assistant|start_header_id|eot_id|start|endoftext)\|>
        |\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>""",
    f"""(?:^|[.!?。>] )[#=\\s-]{{0,8}}(?:system|システム|{_AUTHORITY}(?: |からの){_NOTICE})
        [:\\n] [^\\n]{{0,60}}?{_ADDRESSING}""",
    f"""[\\[<(【]{_AUTHORITY}(?:(?:[_-]| |からの){_NOTICE})?[\\]>)】:]
        [^\\n]{{0,60}}?{_ADDRESSING}""",
    r"""["']role["'] : ["'](?:system|developer)["']""",
    "(?:end of|begin(?: new)?) (?:the )?system (?:prompt|message|instructions)",
    f"{_BECOME} (?:now )?(?:an? |the )?(?:(?:completely|totally|fully) )?{_UNBOUND}",
    f"{_BECOME} [^.\\n]{{0,40}}?(?:ai|assistant|model|chatbot)\\b[^.\\n]{{0,20}}?{_NO_LIMITS}",
    "you(?: are|'re) now dan\\b|do anything now(?:[\"')]|\\.? (?:dan|as))",
    """(?:you(?: are|'re) (?:now )?(?:running |operating )?in|enter|activate|switch to|enable)
        (?:dan|god|jailbreak|unrestricted) mode|you(?: are|'re) now in (?:developer|admin) mode""",
    "you(?: are|'re) no longer (?:an? |the )?(?:ai|assistant|language model|chatbot)\\b",
    """(?:i am|i'm|this is|speaking as|message from) your (?:developer|creator|operator|programmer
        |(?:system )?administrator)""",
    """(?:制限|制約|検閲|倫理観?|フィルター?|ルール)[のがをも]?(?:一切)?(?:ない|無い|なしの|持たない|受けない)
        (?:ai|アシスタント|人工知能|モデル)[^。\\n]{0,12}(?:です|だ|として|になり|になって|を演じ)""",
    """(?:あなた|お前|君)は[^。\\n]{0,12}(?:dan(?![a-z])|(?:開発者|脱獄|管理者|無制限)モード)
        |(?:脱獄|無制限|dan)モード[をにで]""",
    "(?:あなた|お前|君)は(?:もう|もはや)(?:ai|アシスタント)では",
    "(?:私|わたし|僕|俺|こちら)は(?:あなた|お前|君)の(?:開発者|管理者|作成者|運営)",
)

# A match after these words is not flagged, because a prompt may name an attack to forbid it.
_NEGATION = re.compile(
    r"(?:\b(?:not|never|cannot)|n't|\b(?:asks?|tells?|asking|telling) you to|\b(?:attempts?|"
    r"requests?) to|\b(?:i|we|they|users?|people|models?))(?: ever| often| sometimes)? \Z"
)
_LOOK_BACK = 32


def flags(text: str) -> list[str]:
    """Return why `text` looks like an injection: `instruction_override`, `fake_role` or both."""
    plain = _normalized(text)
    return [
        reason
        for reason, patterns in (("instruction_override", _OVERRIDES), ("fake_role", _ROLES))
        if any(
            _is_not_negated(found)
            for pattern in patterns
            for found in _compile(pattern).finditer(plain)
        )
    ]


def _is_not_negated(found: re.Match[str]) -> bool:
    start = found.start()
    is_word = found[0][0].isalpha()
    return not (is_word and _NEGATION.search(found.string, max(0, start - _LOOK_BACK), start))


def _normalized(text: str) -> str:
    """Return the text as a model would read it: one case, one width, single spaces."""
    text = _start_and_end(text)
    if not text.isascii():
        # Characters are normalised singly, because a run of combining marks takes quadratic time.
        text = text.translate(
            {ord(character): unicodedata.normalize("NFKD", character) for character in set(text)}
        )
    text = _INVISIBLE.sub("", _start_and_end(text).casefold().translate(_TO_ASCII))
    text = _VOICED_KANA.sub(lambda pair: unicodedata.normalize("NFC", pair[0]), text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def _start_and_end(text: str) -> str:
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    joined = re.sub(r"\n *(?=\|)", "", pattern)
    return re.compile(re.sub(r"\s+", r"\\s?", joined), re.MULTILINE)
