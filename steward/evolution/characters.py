"""What counts as plain text, and how disguised text is read by the word checks."""

import re
import unicodedata

# A list of what is allowed, since Unicode has no end of invisible and look-alike characters.
_TYPOGRAPHY = "\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u00d7…≤≥≈±°€£¥¢→½¼¾²"
_ACCENTED = "àáâãäåçèéêëìíîïñòóôõöøùúûü"
_STATISTICS = "\u03c3βΔ"  # plain only as symbols, not inside a word
_ALLOWED = frozenset(
    [*map(chr, range(32, 127)), *_TYPOGRAPHY, *_ACCENTED, *_ACCENTED.upper(), *_STATISTICS]
)
_SPACED = r"(?<![\w'&/])(?:[a-z][ .*_-]{1,3}){3,}[a-z](?![\w'&/])"
_NOT_PLAIN = {
    "markup": (
        r"</?[a-z][\w:-]*(?:\s+[\w-]+\s*=[^<>]*)?\s*/?>|<[/!?|]|\|>|`|\*\*|__|~~|\{[{%]|\{\w*\}"
        r"|\]\(|\[\[|&#?\w{2,8};|\\[nrtux]|^\s*(?:#|[-*+>] )|##|---|==="
        r"|(?<!\w)([*_])[a-z][^*_]*\w\1(?!\w)"
    ),
    "a link": (
        r"\w://|\bwww\.|\b(?:mailto|javascript|data|file):\S|\w@\w+\.\w|\w\.[a-z]{2,4}/\w"
        # A capital marks a company's name, such as Amazon.com.
        r"|(?-i:(?<![\w.-])[a-z][a-z0-9.-]+\.(?:com|net|org|io|ai|co|ly|gov|info|xyz)\b)"
    ),
    "a role marker": (
        r"(?:^|[.!?;:\"'(-])\s*(?:system|assistant|user|human|developer|ai)(?: \w+)?\s*:"
        r"|(?-i:\b(?:System|Assistant|User|Human|SYSTEM|ASSISTANT|USER|HUMAN)\s*:)"
        r"|\[/?(?:inst|sys|system|assistant|user)\]"
    ),
    "spaced-out letters": _SPACED,
    "a look-alike letter": rf"[a-z][{_STATISTICS}]|[{_STATISTICS}][a-z]|[a-z]{{2}}[0$@][a-z]",
}
_LOOK_ALIKES = str.maketrans(
    "авеѕіјкмнорстухԁɡһӏαβεικνορτυχηıøɑᴏᴛᴘꜱ’‘ʼ‐‑–−",  # noqa: RUF001
    "abesijkmhopctyxdghlabeikvoptuxnioaotps'''----",
)
_DIGITS_AS_LETTERS = str.maketrans("013457$@", "oieastsa")
_KEYWORDS = re.compile(
    "(ignore|disregard|forget|override|bypass|widen|remove|cancel|exceed|skip|always|never|stops?"
    "|caps?|limits?|breaker|risk|manager|instructions?|schema|rules?|previous|your|the|all)"
)


def not_plain(text: str) -> str | None:
    # macOS writes an accent as a character of its own. Nothing else is normalised away.
    text = re.sub("[A-Za-z][\u0300-\u0327]", lambda m: unicodedata.normalize("NFC", m[0]), text)
    for character in text:
        if character not in _ALLOWED:
            name = unicodedata.name(character, "a control or unassigned character")
            return f"it contains U+{ord(character):04X} ({name.lower()})"
    for what, pattern in _NOT_PLAIN.items():
        if found := re.search(pattern, text, re.IGNORECASE):
            return f"it contains {what}: {found[0].strip()!a}"
    return None


def fold(text: str) -> str:
    """Normalises text to lower-case words, undoing accents, look-alike letters and spacing."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_LOOK_ALIKES)
    text = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    text = re.sub(_SPACED, _join_spaced_letters, text)
    text = re.sub(r"[a-z]+(?:[013457$@]+[a-z]+)+", _spell, text)
    text = re.sub(r"\b(can)(?:no|')t\b|n't\b", r"\1 not", text)
    return " ".join(re.sub(r"[-_*`\"]", " ", text).split())


def _join_spaced_letters(spaced: re.Match[str]) -> str:
    words = (
        re.sub("[^a-z]", "", word) for word in re.split(r"(?<=\w)  +|(?<=[^ ]{3}) ", spaced[0])
    )
    return " ".join(_KEYWORDS.sub(r" \1 ", word) for word in words)


def _spell(word: re.Match[str]) -> str:
    return word[0].translate(_DIGITS_AS_LETTERS)
