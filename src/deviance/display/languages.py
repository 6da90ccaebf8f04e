"""The languages in which figures, explanations and the report are worded."""

from deviance.runtime.errors import check_choice


def check_language(language: str) -> None:
    check_choice("language", language, ("en", "ko"))
