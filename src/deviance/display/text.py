"""Text as it takes up room on a terminal, where Hangul is twice as wide as Latin."""

import re

lazy from wcwidth import wcswidth

LINE_WIDTH = 100


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot move the cursor or break a line."""
    return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return wcswidth(printable(text))


def padded(text: str, room: int, left: bool) -> str:
    space = " " * (room - width(text))
    return text + space if left else space + text


def wrapped(text: str, first: str = "", rest: str = "", room: int = LINE_WIDTH) -> str:
    """The paragraph broken into lines, which start with the given prefixes."""
    lines, line, empty = [], first, True
    for word in printable(text).split(" "):
        if not empty and width(line) + 1 + width(word) > room:
            lines.append(line)
            line, empty = rest, True
        line, empty = line + ("" if empty else " ") + word, False
    return "\n".join([*lines, line])
