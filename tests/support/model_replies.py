"""A plausible reply for any role, made from nothing but the message and the schema."""

import re

_HEADING = re.compile(r"(\w+)(?: \[(\d+).*\])?:(?: (.*))?")
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)([MB]?)")
_PREFERRED = ("buy", "hold", "approve", "bullish", "neutral", "none")


def parse_brief(message):
    """Rendered text back as dicts, lists of rows, numbers and strings. Rows stay flattened."""
    return _block(message.splitlines())


def _block(lines):
    values, at = {}, 0
    while at < len(lines):
        name, count, inline = _HEADING.fullmatch(lines[at]).groups()
        end = next((i for i in range(at + 1, len(lines)) if lines[i][:2] != "  "), len(lines))
        inner, at = [line[2:] for line in lines[at + 1 : end]], end
        if inline is not None:
            values[name] = None if inline == "none" else _value(inline)
        elif count is None:
            values[name] = _block(inner)
        elif inner[0] == "1:":
            values[name] = list(_block(inner).values())
        else:
            columns, *rows = (line.split("|") for line in inner)
            assert len(rows) == int(count)
            values[name] = [dict(zip(columns, map(_value, row), strict=True)) for row in rows]
    return values


def _value(cell):
    if number := _NUMBER.fullmatch(cell):
        return float(number[1]) * {"": 1, "M": 1e6, "B": 1e9}[number[2]]
    if texts := re.findall("«(.*?)»", cell):
        return texts[0] if len(texts) == 1 else texts
    return {"": None, "true": True, "false": False}.get(cell, cell)


def default_report(role, brief, schema):
    """The manager buys three names and the Risk Manager approves. An unknown role gets its schema
    filled with bullish values, and an entry for each symbol in the message's longest table."""
    report = _fill(schema, schema.get("$defs", {}), "", _symbols(brief))
    return report | _JUDGEMENTS.get(role, lambda _: {})(brief)


def _symbols(brief):
    if not isinstance(brief, dict):
        return []
    if brief.get("symbol"):
        return [brief["symbol"]]
    found = [
        [row["symbol"] for row in value if row.get("symbol")]
        if isinstance(value, list) and isinstance(value[0], dict)
        else _symbols(value)
        for value in brief.values()
    ]
    return list(dict.fromkeys(max(found, key=len, default=[])))


def _fill(schema, definitions, name, symbols):
    if "$ref" in schema:
        return _fill(definitions[schema["$ref"].split("/")[-1]], definitions, name, symbols)
    if options := schema.get("anyOf"):
        nullable = any(option.get("type") == "null" for option in options)
        return None if nullable else _fill(options[0], definitions, name, symbols)
    if words := schema.get("enum") or ("const" in schema and [schema["const"]]):
        by_name = {str(word).lower(): word for word in words}
        return next((by_name[word] for word in _PREFERRED if word in by_name), words[0])
    if schema["type"] == "object":
        return {k: _fill(v, definitions, k, symbols) for k, v in schema["properties"].items()}
    if schema["type"] == "array":
        items = [_fill(schema["items"], definitions, name, [symbol]) for symbol in symbols]
        items = [item for item in items if isinstance(item, dict) and "symbol" in item]
        return items[:3] if any("weight" in item for item in items) else items
    if name == "symbol" and symbols:
        return symbols[0]
    # Anthropic's schemas carry their bounds in the description.
    most = re.search(r"\bmaximum'?: ([\d.]+)", str(schema))
    number = 0.05 if "weight" in name else 0.75 * float(most[1] if most else 1)
    plain = {"string": f"Scripted {name}.", "number": number, "integer": 1, "boolean": False}
    return plain[schema["type"]]


def _technical(brief):
    def assess(row):
        return {
            "symbol": row["symbol"],
            "rating": "buy" if (row.get("vs_sma50") or 0) > 0 else "hold",
            "conviction": 0.6,
            "stop": None,
            "price_target": None,
            "reason": "Judged by its 50-day average.",
            "invalidation": "A close across that average.",
        }

    return {"assessments": [assess(row) for row in brief["subjects"]]}


def target(symbol, weight, **changes):
    """One entry of a Portfolio Manager's `targets`."""
    return {
        "symbol": symbol,
        "weight": weight,
        "stop": None,
        "confidence": 0.7,
        "thesis": "A scripted thesis.",
        "invalidation": "A close under the 50-day average.",
        "trigger": "none",
    } | changes


def _manager(brief):
    held = [row["symbol"] for row in brief["portfolio"]["positions"] or ()]
    rows = [row for row in brief["candidates"] or () if row["leverage"] == 1]
    free = [row["symbol"] for row in rows if row["symbol"] not in held]
    return {"targets": [target(symbol, 0.05) for symbol in free[: max(0, 3 - len(held))]]}


def _evening(brief):
    trades = {(t["symbol"], t["side"]): t["excess_return"] for t in brief["trades_today"] or ()}
    grades = [
        {"symbol": s, "side": side, "grade": "correct" if (x > 0) == (side == "buy") else "wrong"}
        for (s, side), x in trades.items()
    ]
    return {"grades": grades}


def _debater(brief):
    heard = [row for row in brief["analysts"] if row.get("rating") is not None]
    return {"ratings": [{"analyst": row["analyst"], "rating": row["rating"]} for row in heard]}


_JUDGEMENTS = {
    **dict.fromkeys(("bull", "bear", "facilitator"), _debater),
    "technical": _technical,
    "news": lambda brief: {"changes": []},
    "portfolio_manager": _manager,
    "risk_manager": lambda brief: {"verdict": "approve", "scale": 1, "amendments": []},
    "evening": _evening,
}
