"""What a model predicts, and the measure in which a difference in its linear predictor is told."""

import math
from dataclasses import dataclass

from deviance.data.columns import label
from deviance.fitting.base import BaseFit
from deviance.formula import nodes

RATIOS = ("odds", "risk", "rate", "mean ratio", "geometric")
LOGS = {"log": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Outcome:
    kind: str  # of the response
    name: str
    classes: tuple[str, ...]  # the reference first
    link: str
    measure: str  # one of RATIOS; "difference" or "points"; or "link" if only averages over rows can be read
    logged: str = ""  # what the response is the log of,
    log_base: float = math.e  # and to which base

    @property
    def is_chance(self) -> bool:
        return self.kind != "numbers"

    @property
    def event(self) -> str:
        return self.classes[-1] if self.classes else ""


def outcome_of(fit: BaseFit) -> Outcome:
    response, node, link = fit.response, fit.blueprint.terms.response, fit.link_name
    names = list(map(label, response.classes))
    if response.kind == "counts" and isinstance(node, nodes.Call) and len(node.arguments) == len(names):
        names = [keyword or _spoken(part) for keyword, part in zip(node.keywords, node.arguments, strict=True)]
    assert node is not None
    shared = response.kind, _spoken(node), tuple(names[k] for k in response.order if names), link
    if response.kind != "numbers":
        return Outcome(*shared, {"logit": "odds", "log": "risk", "identity": "points"}.get(link, "link"))
    if link == "identity" and fit.family_name == "gaussian" and (logged := _logged(node)):
        return Outcome(*shared, "geometric", *logged)
    ratio = "rate" if fit.family_name.endswith("poisson") else "mean ratio"
    return Outcome(*shared, {"log": ratio, "identity": "difference"}.get(link, "link"))


def _spoken(node: nodes.Node) -> str:
    return node.name if isinstance(node, nodes.Name) else node.text


def _logged(node: nodes.Node) -> tuple[str, float] | None:
    if not isinstance(node, nodes.Call) or not node.arguments:
        return None
    first, *rest = node.arguments
    if node.function in ("I", "("):
        return _logged(first)
    if node.function == "log1p":
        return f"1 + {_spoken(first)}", math.e
    if node.function not in LOGS or node.keywords[0] == "base":
        return None
    if not rest:
        return _spoken(first), LOGS[node.function]
    base = rest[0].value if isinstance(rest[0], nodes.Constant) else None
    return (_spoken(first), base) if isinstance(base, float) and base > 1 else None
