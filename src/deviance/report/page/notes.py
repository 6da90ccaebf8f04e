"""A model's notes in the page's language. They are plain text, in saved files too, so each is known by its wording."""

import re
import string
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from deviance.report.wording import asset

# What a field can hold, where its neighbours do not settle it. A count is a bare number or what `counted` gives.
_FIELDS = {"count": r"[\d,]+(?: (?:held-out |heavy )?[a-z]+)?", "rate": r"[-+.e\d]+"}
_IN_LISTINGS = (
    (r" and ([\d,]+) more$", r" 외 \1개"),
    (r"\(([\d,]+) levels?, ([\d,]+) rows?\)", r"(수준 \1개, \2개 행)"),
)


@dataclass(frozen=True)
class Note:
    text: str
    kind: str | None  # its entry in `notes.toml`, if it has one
    values: dict[str, str]

    @classmethod
    def of(cls, text: str) -> Note:
        for kind, pattern in _patterns().items():
            if found := pattern.fullmatch(text):
                return cls(text, kind, found.groupdict())
        return cls(text, None, {})

    @property
    def is_worded_elsewhere(self) -> bool:
        return self.kind is not None and "ko" not in wordings()[self.kind]

    @property
    def is_grave(self) -> bool:
        return self.kind is not None and "is_grave" in wordings()[self.kind]

    def said_in(self, language: str) -> str:
        """One that is not known, as from a file of another version, stays as it is."""
        if language == "en" or self.kind is None or self.is_worded_elsewhere:
            return self.text
        return wordings()[self.kind]["ko"].format(**{name: _korean(name, each) for name, each in self.values.items()})


@cache
def wordings() -> dict[str, dict[str, Any]]:
    return tomllib.loads(asset("notes.toml"))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    def field(name: str | None) -> str:
        return f"(?P<{name}>{_FIELDS.get(name.split('_')[0], '.*?')})" if name else ""

    def pattern(english: str) -> str:
        return "".join(re.escape(text) + field(name) for text, name, *_ in string.Formatter().parse(english))

    return {kind: re.compile(pattern(each["en"]), re.DOTALL) for kind, each in wordings().items()}


def _korean(name: str, value: str) -> str:
    if name == "phrase":
        return Note.of(value).said_in("ko")
    if name.startswith("count"):
        return value.split(" ")[0]
    for english, korean in _IN_LISTINGS if name.startswith("names") else ():
        value = re.sub(english, korean, value)
    return value
