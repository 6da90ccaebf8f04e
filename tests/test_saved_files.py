"""Files that earlier releases saved, which every later one must open."""

import json

import numpy as np
import pytest
from helpers import close, quietly
from saved_models import KINDS, SAVED, observed, rows, schema

import deviance as dv
from deviance.store import records, upgrades
from deviance.store.archive import current_version

CURRENT = SAVED / f"version{current_version()}"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_opens_whole(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), dv.load(path)
    found = quietly(observed, model)
    close(found.pop("predictions"), expected.pop("predictions"), 1e-9, rounding_of(model, path))
    close(found.pop("table"), expected.pop("table"), 1e-9)
    assert found == expected
    assert len(dv.load(path, rows()).importance(repeats=1))
    assert quietly(model.refit, rows()[list(columns_of(model))]).n == model.n


def rounding_of(model, path):
    """Two terms of about 1e7 cancel in the aliased model, and each processor's BLAS rounds their sum in its own way."""
    return np.spacing(model.coef["x"] * rows()["x"].max()) if path.stem == "aliased" else 1e-12


def columns_of(model):
    return model._fit.memo["fingerprint"].marks


def test_every_kind_and_record_has_a_saved_file():
    assert {path.stem for path in CURRENT.glob("*.model")} == set(KINDS), "Run data/saved/generate.py."
    held = b"".join(path.read_bytes() for path in CURRENT.glob("*.model"))
    assert not [name for name in records.RECORDS if f'"record":"{name}"'.encode() not in held]


def test_a_change_to_a_record_needs_a_new_version():
    assert schema() == (CURRENT / "records.txt").read_text().splitlines(), "See docs/model-file.md."


def test_upgrades_run_in_order_on_older_files_only(tmp_path):
    def noting(text):
        def upgrade(data, arrays):
            data["fields"]["notes"].append(text)
            return data

        upgrades.UPGRADES.append(upgrade)

    known = list(upgrades.UPGRADES)
    try:
        noting("second")
        dv.load(CURRENT / "lm.model").save(tmp_path / "second.model")
        noting("third")
        for path in (CURRENT / "lm.model", tmp_path / "second.model"):
            assert dv.load(path).notes[-2:] == ["second", "third"]
            assert dv.load(path).notes.count("second") == 1
    finally:
        upgrades.UPGRADES[:] = known
