"""Convert JSON schemas to llama.cpp grammars. llama-cpp-python's converter ignores a number's range."""

import json

from ps_tools.llm.questions import Schema

# Bounded, since a small model that decodes greedily may repeat itself for ever.
_STRING = r'string ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\n]){0,400} "\""'
_MOST_ITEMS = 4


def schema_grammar(schema: Schema | None) -> str:
    assert schema
    return f"root ::= {_rule(schema)}\n{_STRING}\n"


def _literal(text: str) -> str:
    return json.dumps(text)


def _rule(schema: Schema) -> str:
    if schema["type"] == "object":
        fields = (_literal(f'"{name}": ') + " " + _rule(inner) for name, inner in schema["properties"].items())
        return '"{" ' + ' ", " '.join(fields) + ' "}"'
    if schema["type"] == "array":
        item = _rule(schema["items"])
        return f'"[" ({item} (", " {item}){{0,{_MOST_ITEMS - 1}}}){"" if schema.get("minItems") else "?"} "]"'
    values = range(schema["minimum"], schema["maximum"] + 1) if schema["type"] == "integer" else schema.get("enum")
    return f"({' | '.join(_literal(json.dumps(value)) for value in values)})" if values else "string"
