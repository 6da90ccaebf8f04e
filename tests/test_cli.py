import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from helpers import DATA, close, load, table

import deviance as dv
from deviance.cli.main import main


def run(*arguments, **options):
    return CliRunner().invoke(main, ["fit", *map(str, arguments)], catch_exceptions=False, **options)


def test_the_demo():
    result = run("example:german", "y ~ x1 + x2 + x3 + x5")
    assert result.exit_code == 0 and "1019.3" in result.stdout and "AIC: 1039.3" in result.stdout


def test_step_and_the_other_models():
    assert json.loads(run("example:german", "y ~ .", "--step", "--json").stdout)["formula"] == "y ~ x1 + x2 + x3 + x5"
    assert "Likelihood ratio test: 200.5529" in run("example:german", "y ~ x1+x2+x3+x5", "--model", "firth").stdout
    figures = json.loads(run("example:cement", "y ~ .", "--model", "lasso", "--penalty", 100, "--json").stdout)
    close(list(figures["coef"].values()), [table("cement").y.mean(), 0, 0, 0, 0])


def test_json_from_standard_input_with_options():
    case = next(case for case in load("cases/cases.json") if case["name"] == "zero_weights")
    content = (DATA / "cases/zero_weights.csv").read_text().replace(",", ";").replace(".", ",")
    result = json.loads(run("-", "y ~ x", "--model", "lm", "--weights", "w", "--json", input=content).stdout)
    assert result["n"] == case["expect"]["n"]
    close([result["coef"][name] for name in case["expect"]["coef"]], list(case["expect"]["coef"].values()))


def test_json_is_strict_under_separation_and_the_warning_goes_to_standard_error():
    result = run(DATA / "cases/level_without_events.csv", "relapse ~ age + clinic", "--json")
    figures = json.loads(result.stdout, parse_constant=pytest.fail)
    assert figures["coef"]["clinicwest"] is None and figures["separated"] == ["clinicwest"]
    assert result.exit_code == 0 and result.stderr.startswith("Warning: Separation")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["example:german", "y ~ x11"], "Did you mean 'x1'"),
        (["absent.csv", "y ~ x"], "absent.csv cannot be read"),
        (["example:german", "y ~ x1", "--model", "lm", "--family", "poisson"], "--family does not apply"),
        (["example:german", "y ~ x1", "--baseline", "x1"], "COLUMN=LEVEL"),
    ],
)
def test_errors_have_status_2_and_no_traceback(arguments, words):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr


def test_hangul_prints_whatever_the_output_encoding():
    command = [sys.executable, "-m", "deviance", "fit", DATA / "cases/awkward_names.csv", "혈압 ~ 지역"]
    output = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "지역서울" in output.stdout.decode()


def invoked(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_describe_prints_strict_json():
    found = json.loads(invoked("describe", "example:iris", "--by", "Species", "--json").stdout)
    close(found["columns"]["Sepal.Length"]["mean"], table("iris")["Sepal.Length"].mean())
    assert [group["n"] for group in found["groups"]] == [50, 50, 50]


def test_validate_repeats_the_flags_or_a_saved_model(tmp_path):
    model = dv.step(dv.glm("y ~ .", table("german"), prepare=[dv.Impute()]))
    model.save(path := tmp_path / "credit.model")
    expected = dv.validate(model, dv.kfold(3, seed=2)).scores["auc"].mean()
    for described in (["y ~ .", "--impute", "--step"], [path]):
        result = invoked("validate", "example:german", *described, "--folds", 3, "--seed", 2, "--json")
        close(json.loads(result.stdout)["validated"]["auc"], expected)
    result = invoked("validate", "example:german", "y ~ .", "--folds", 3, "--bootstrap", 5)
    assert result.exit_code == 2 and "not both" in result.stderr
