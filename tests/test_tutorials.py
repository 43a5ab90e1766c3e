"""The code in the tutorials runs, on the real files and with tiny budgets."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import gibbsfit as gf
from gibbsfit.cli import main

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def _tiny_budgets(monkeypatch):
    settings = gf.Estimator._settings
    tiny = {"max_iter": 8, "max_time": None, "monitor": False}
    monkeypatch.setattr(gf.Estimator, "_settings", lambda self: settings(self) | tiny)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("_tiny_budgets")
@pytest.mark.parametrize(
    ("page", "folder"), [("survey", "survey"), ("protein", "protein"), ("rbm", "mnist")]
)
def test_tutorial(data_dir, tmp_path, monkeypatch, page, folder):
    for path in (data_dir / folder).iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)
    text = (DOCS / f"tutorial-{page}.md").read_text(encoding="utf-8")
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL), {}
    assert {language for language, _ in blocks} == {"sh", "python"}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("gibbsfit", 0), f"{line}\n{result.output}"


def test_the_command_line_page_names_every_option():
    page = (DOCS / "command-line.md").read_text(encoding="utf-8")
    flags = {flag for c in main.commands.values() for p in c.params for flag in p.opts}
    written = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", page)) - {"--help", "--no-header"}
    assert written == {flag for flag in flags if flag.startswith("--")}
