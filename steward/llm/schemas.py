"""Closes a report's JSON Schema, and adapts it to a provider on the way out.

The request's own schema is not adapted, because it is part of the key of every cached reply.
"""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

Schema = dict[str, Any]

# Above any length that a prompt asks for, and any that the gate admits.
_LONGEST_TEXT = 1_000
_BOUNDS = (
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minLength", "maxLength", "minItems", "maxItems",
)  # fmt: skip


def closed(schema: Schema) -> Schema:
    """As strict decoding wants it: every field required, and no others allowed."""
    if "$ref" in schema:  # A report that holds its own kind is only a reference to its definition.
        schema = {"$defs": schema["$defs"], **deepcopy(_resolved(schema, schema))}
    for node in _nodes(schema):
        # A field's title only repeats its name, and would be paid for in every call.
        unwanted = {"default"} if "properties" in node else {"default", "title"}
        for key in node.keys() - {"$ref"} if "$ref" in node else unwanted:
            node.pop(key, None)
        if "properties" in node:
            node |= {"required": list(node["properties"]), "additionalProperties": False}
    return schema


def with_short_fields_last(schema_json: str) -> Schema:
    """Moves a number or a choice to the end of each list item that would end in free text.

    After such an item, Claude 5.6 may close the list and leave out the remaining items.
    """
    schema: Schema = json.loads(schema_json)
    for item in (_item_of(node, schema) for node in _nodes(schema)):
        fields = item.get("properties", {})
        if short := [name for name, field in fields.items() if _is_short(field, schema)]:
            fields[short[-1]] = fields.pop(short[-1])
            item["required"] = sorted(item.get("required", ()), key=list(fields).index)
    return schema


def limit_lengths(schema: Schema, most_symbols: int) -> None:
    """Bounds texts and lists of symbols, which a small model extends until it is cut off."""
    for node in _nodes(schema):
        for field in node.get("properties", {}).values():
            if "symbol" in _item_of(field, schema).get("properties", ()):
                field.setdefault("maxItems", most_symbols)
            elif field.get("type") == "string":
                field.setdefault("maxLength", _LONGEST_TEXT)


def describe_bounds(schema: Schema) -> None:
    """Turns bounds into descriptions, for a provider that refuses them. Parsing enforces them."""
    for node in _nodes(schema):
        if bounds := [f"{name}: {node.pop(name)}" for name in _BOUNDS if name in node]:
            node["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".strip()


def _nodes(node: Schema) -> Iterator[Schema]:
    yield node
    inner = [*node.get("$defs", {}).values(), *node.get("properties", {}).values()]
    for each in [*inner, *node.get("anyOf", ()), *filter(None, [node.get("items")])]:
        yield from _nodes(each)


def _resolved(node: Schema, root: Schema) -> Schema:
    return root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node


def _item_of(node: Schema, root: Schema) -> Schema:
    return _resolved(node.get("items", {}), root)


def _is_short(field: Schema, root: Schema, within: tuple[Schema, ...] = ()) -> bool:
    if (field := _resolved(field, root)) in within:
        return False
    if options := field.get("anyOf"):
        return all(_is_short(option, root, within) for option in options)
    if fields := field.get("properties"):
        return _is_short(list(fields.values())[-1], root, (*within, field))
    return "enum" in field or field.get("type") in ("number", "integer", "boolean", "null")
