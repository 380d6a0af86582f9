"""Keep names apart as Blender does."""


def free_name(name: str, taken: set[str]) -> str:
    """The name, or else the first of name.001, name.002 and so on that is free. It is then taken too."""
    stem = name.encode()[:59].decode(errors="ignore")  # Blender holds 63 bytes
    options = (f"{stem}.{number:03}" if number else name for number in range(len(taken) + 1))
    taken.add(free := next(option for option in options if option not in taken))
    return free
