"""Escaping names that come from files, for error messages."""


def printable(text: object) -> str:
    """Escapes control characters, which a terminal would interpret."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))
