import pytest
from helpers import mmcamo
from survey_helpers import RedFinder


@pytest.fixture
def predict(monkeypatch, tmp_path):
    """`mmcamo predict … --out out` in a folder of its own, with a model that finds whatever is red."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mmcamo.inference.predictor.Predictor", RedFinder)
    monkeypatch.setattr(RedFinder, "before_each", None)

    def run(*arguments, model="red", out="out"):
        RedFinder.seen = 0
        return mmcamo("predict", model, *arguments, "--out", out)

    return run
