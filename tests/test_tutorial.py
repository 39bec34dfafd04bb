"""The tutorial's files and commands, as its page has them."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feddag import Result
from feddag.cli.main import app

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
NUMBER = r"\d+\.\d+"


def blocks(kind):
    return "".join(
        re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    ).splitlines()


def test_the_commands_give_what_the_page_says(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"Save this as `(.*?)`:\n\n```\w*\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text)
    files, printed = sorted(map(str, (shared_data / "nhefs").glob("*.csv"))), {}
    for command in blocks("sh"):
        words = [x for word in shlex.split(command)[1:] for x in (files if "*" in word else [word])]
        done = CliRunner().invoke(app, words)
        assert done.exit_code == 0, done.exception
        printed |= {re.sub(NUMBER, "#", line): line for line in done.stdout.splitlines()}
    for quoted in blocks("text"):
        shown = printed[re.sub(NUMBER, "#", quoted)]
        said, found = (list(map(float, re.findall(NUMBER, line))) for line in (quoted, shown))
        assert said == pytest.approx(found, abs=0.15)

    ages = [row.mean for row in Result.load("cohort").table if row.variable == "age"]
    assert ages[2] - ages[1] == pytest.approx(4, abs=1)
    linked = {frozenset(edge[:2]) for edge in Result.load("graph").edges}
    assert {
        frozenset(pair) for pair in (("qsmk", "wt82_71"), ("age", "qsmk"), ("age", "wt82_71"))
    } <= linked
    effect = Result.load("effect")
    assert effect.effects[0].estimate == pytest.approx(2.5, abs=0.2)
    assert effect.output.e_values[0].estimate == pytest.approx(2.4, abs=0.1)
    assert min(test.p for test in effect.output.subgroups) > 0.05
    assert Path("effect/figures/forest.png").exists()
