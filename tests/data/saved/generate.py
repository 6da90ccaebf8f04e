"""Saves each kind of model that has no file yet in this version of the format, with what it must keep giving.

Run from tests/ as `python -m data.saved.generate`. Once a version is released, its files never change.
"""

import json

from helpers import quietly
from saved_models import KINDS, SAVED, model_of, observed, schema

from deviance.store.archive import current_version

folder = SAVED / f"version{current_version()}"
folder.mkdir(exist_ok=True)
for kind in KINDS:
    if not (path := folder / f"{kind}.model").exists():
        model_of(kind).save(path, with_rows=kind == "neighbours")
        path.with_suffix(".json").write_text(json.dumps(quietly(observed, model_of(kind))) + "\n")
if not (path := folder / "records.txt").exists():
    path.write_text("".join(f"{line}\n" for line in schema()))
