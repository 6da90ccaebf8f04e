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
# A new record gains its lines. One that has changed keeps the old ones, so that the tests fail.
path = folder / "records.txt"
known = path.read_text().splitlines() if path.exists() else []
names = {line.split(":")[0] for line in known}
lines = known + [line for line in schema() if line.split(":")[0] not in names]
path.write_text("".join(f"{line}\n" for line in sorted(lines, key=lambda line: line.split(":")[0])))
