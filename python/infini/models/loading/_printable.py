"""Showing names that come from files."""


def printable(text: object) -> str:
    """With escapes for control characters, which could steer a terminal or forge a line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))
