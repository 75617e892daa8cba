"""Prints a config file with every option of Neutron and its libraries, at its default."""

from importlib.metadata import entry_points

sections = {}
for source in entry_points(group="oslo.config.opts"):
    for group, options in source.load()():
        name = getattr(group, "name", group) or "DEFAULT"
        section = sections.setdefault(name if name == "DEFAULT" else name.lower(), {})
        section.update((option.dest, option.default) for option in options)

for name, section in sections.items():
    print(f"[{name}]")
    for key, default in section.items():
        if isinstance(default, dict):
            default = [f"{field}:{value}" for field, value in default.items()]
        if isinstance(default, list | tuple):
            default = ",".join(map(str, default))
        print(key, "=", "" if default is None else default)
