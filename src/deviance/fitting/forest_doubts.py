"""When a forest's out-of-bag rows do not stand for new ones."""

from deviance.data.columns import Array
from deviance.fitting.base import Recipe
from deviance.fitting.likelihood import Setup
from deviance.fitting.tallies import is_tally
from deviance.prepare.best import KeepBest
from deviance.runtime.errors import counted

_HEAVY = 3  # times the mean weight, so that under one tree in twenty leaves the row out
_MOST_LOST = 0.2  # of the weight
_INSTEAD = "So there is no out-of-bag error, and importance() shuffles the training rows."


def why_no_error(setup: Setup, weights: Array, never_out: Array) -> str | None:
    """A note, if the weights leave the out-of-bag error without meaning."""
    if is_tally(setup):
        return (
            f"The weights look like counts, but a tree draws or leaves out a row with all its cases. {_INSTEAD} "
            "For a better forest, repeat each row as often as its count."
        )
    lost = never_out & (weights > _HEAVY * weights.mean())
    if (share := weights[lost].sum() / weights.sum()) > _MOST_LOST:
        rows = counted(int(lost.sum()), "heavy row")
        return f"Every tree drew {rows} with {share:.0%} of the weight. {_INSTEAD} Use validate() for the error."
    return None


def cautions(recipe: Recipe, never_out: Array) -> list[str]:
    notes = []
    if never := int(never_out.sum()):
        notes.append(
            f"The out-of-bag error leaves out {counted(never, 'row')} that every tree drew. More trees would help."
        )
    if any(isinstance(step, KeepBest) for step in recipe.prepare):
        notes.append("KeepBest saw the out-of-bag rows, so their error is optimistic. validate() gives an honest one.")
    return notes
