"""model-index.yml and CITATION.cff, against what they describe."""

import re

import yaml
from helpers import CONFIGS, REPOSITORY
from mim.commands.search import convert2df
from modelindex.load_model_index import load

import mmcamo


def test_mim_search_lists_every_config_with_the_scores_in_the_docs():
    table = convert2df(load(str(REPOSITORY / "model-index.yml")))
    assert set(table["config"].dropna()) == {f"configs/{path.name}" for path in CONFIGS.glob("*.py")}

    page = (REPOSITORY / "docs/results.md").read_text(encoding="utf-8")
    scores = table[[column for column in table if "/" in column]].dropna(how="all")
    assert len(scores) > 0
    for name, row in scores.iterrows():
        lines = [line for line in page.splitlines() if re.search(rf"`{name.removesuffix('-v1')}\b", line)]
        documented = {float(number) for line in lines for number in re.findall(r"\d\.\d+", line)}
        assert set(row.dropna()) <= documented, name


def test_the_citation_names_this_version():
    assert yaml.safe_load((REPOSITORY / "CITATION.cff").read_text())["version"] == mmcamo.__version__
