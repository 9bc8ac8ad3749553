"""Values as TOML."""

from typing import Any

import tomlkit

from evohtm.inputs import NONE, Params


def toml_lines(values: Params, dotted: bool = False, prefix: str = "") -> str:
    """Return a `name = value` line per entry. With `dotted`, nested tables give a line per leaf."""
    lines = []
    for name, value in values.items():
        key = prefix + tomlkit.key(name).as_string()
        if dotted and isinstance(value, dict) and value:
            lines.append(toml_lines(value, dotted, f"{key}."))
        elif value is not None:
            lines.append(f"{key} = {toml_value(value)}\n")
    return "".join(lines)


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(toml_lines({k: v}).strip() for k, v in value.items() if v is not None)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(toml_value(NONE if part is None else part) for part in value)}]"
    return repr(value) if type(value) in (int, float) else tomlkit.item(value).as_string()
