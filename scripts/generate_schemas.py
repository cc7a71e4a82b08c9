"""Writes formats/tflite/*.json from the makers' generated bindings. Run it to follow a new schema.

A table is a list of [name, slot, kind, default]. A kind is a `struct` letter, "string", a table's
name, "union:Enum", or "[kind]" for a vector.
"""

import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

LETTERS = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def offset_kind(source: str, table: str, field: str) -> str:
    body = re.search(rf"^class {table}\(.*?(?=^class |^def )", source, re.S | re.M)[0]
    arguments, getter = re.search(rf"def {field}\((.*?)\).*?:\n(.*?)\n\n", body, re.S).groups()
    if "Union(" in getter:
        return "union:" + re.search(rf"(\w+)Creator\([^\n]*\.{field}\(\)\)", source)[1]
    if "String(" in getter:
        kind = "string"
    elif nested := re.search(r"obj = (?:[\w.]+\.)?(\w+)\(\)", getter):
        kind = nested[1]
    else:
        kind = LETTERS[re.search(r"Get\(flatbuffers.number_types.(\w+)Flags", getter)[1]]
    return f"[{kind}]" if "j" in arguments else kind


def fields(source: str, table: str) -> list[list[object]]:
    pattern = rf"^def {table}Add(\w+)\(builder.*\n\s+builder.Prepend(\w+)Slot\((\d+), .*, (.*)\)$"
    return [
        [snake(name), int(slot), LETTERS[kind], json.loads(default.lower())]
        if kind in LETTERS
        else [snake(name), int(slot), offset_kind(source, table, name), None]
        for name, kind, slot, default in re.findall(pattern, source, re.M)
    ]


def write(name: str, modules: list[str]) -> None:
    tables, enums = {}, {}
    for module in map(importlib.import_module, modules):
        source = inspect.getsource(module)
        for title, member in vars(module).items():
            if not inspect.isclass(member) or member.__module__ != module.__name__:
                continue
            if hasattr(member, "GetRootAs"):
                tables[title] = fields(source, title)
            elif not hasattr(member, "Pack"):
                enums[title] = {k: v for k, v in vars(member).items() if isinstance(v, int)}

    if name == "circle":
        # The bindings leave out deprecated fields, but this one changes what a model means.
        tables["SubGraph"].insert(5, ["deprecated_data_format", 5, "b", 0])

    def section(entries: dict[str, object]) -> str:
        return ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(entries.items()))

    text = f'{{"tables": {{\n{section(tables)}\n}}, "enums": {{\n{section(enums)}\n}}}}\n'
    (Path(__file__).parent.parent / "formats/tflite" / f"{name}.json").write_text(text)


if __name__ == "__main__":
    write("tflite", ["ai_edge_litert.schema_py_generated"])
    circle = importlib.import_module("circle_schema.v0_10.circle")
    write("circle", [f"{circle.__name__}.{m.name}" for m in pkgutil.iter_modules(circle.__path__)])
