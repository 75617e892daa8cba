"""Other ways to write a value or a path, and to write no value."""

import ipaddress
import re

PATHS = {
    "two slashes": lambda path: f"/{path}",
    "a last slash": lambda path: f"{path}/",
    "a format": lambda path: f"{path}.json",
    "hyphens": lambda path: re.sub(r"(?<=/)[a-z_]+", lambda word: word[0].replace("_", "-"), path),
    "underscores": lambda path: path.replace("-", "_"),
}


def of_path(path):
    return [name for name, spell in PATHS.items() if spell(f"/{path}") != f"/{path}"]


def of_text(text):
    if re.fullmatch(r"(\w\w:){5}\w\w", text):
        return [text.upper(), text.replace(":", "-"), text.replace(":", "")]
    try:
        address = ipaddress.ip_interface(text)
    except ValueError:
        return [] if "@" in text else sorted({text.upper(), text.title()} - {text})
    length = "".join(text.partition("/")[1:])
    if address.version == 6:
        return [address.ip.exploded + length, text.upper()]
    return [address.with_netmask] if length else [f"{text}/32"]


def of_value(value):
    """Each differs from the value in one place."""
    match value:
        case bool():
            return [str(value), str(value).lower(), int(value), str(int(value))]
        case int():
            return [str(value), float(value)]
        case str():
            return of_text(value)
        case [first, *rest]:
            return [[other, *rest] for other in of_value(first)] + [[*value, first]]
        case dict():
            return [value | {key: other} for key, member in value.items() for other in of_value(member)]
    return []


def of_nothing(values):
    """For an attribute that takes these."""
    return [None, *[kind() for kind in (str, int, list, dict) if any(type(it) is kind for it in values)]]
