"""The code in the manual runs, and the manual keeps up with the product."""

import gzip
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gibbsfit as gf
from gibbsfit.cli import main

ROOT = Path(__file__).parents[1]
# The tutorials get smaller alignments and images than their own, and tiny budgets.
CUT_TO_SITES = {"DHFR.a2m.gz": 36, "PF00014_mgap6.fasta.gz": 53}


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run(page, languages=("python",)):
    """Run a page's blocks in order, and give the names that they define."""
    blocks = re.findall(rf"```({'|'.join(languages)})\n(.*?)```", text_of(page), re.DOTALL)
    assert {language for language, _ in blocks} == set(languages)
    names = {"__name__": "__main__"}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("gibbsfit", 0), f"{line}\n{result.output}"
    return names


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def _tiny_budgets(monkeypatch):
    settings = gf.Estimator._settings
    tiny = {"max_iter": 2, "max_time": None, "monitor": False}
    monkeypatch.setattr(gf.Estimator, "_settings", lambda self: settings(self) | tiny)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/writing-a-learner.md"])
def test_a_page_that_needs_no_files(page):
    run(page)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_page_on_models():
    names = run("docs/models.md")
    assert_allclose(names["ising"].couplings_, names["couplings"], atol=0.2)
    assert all(f'\n| `"{name}"` |' in text_of("docs/models.md") for name in gf.learners.NAMES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("_tiny_budgets")
@pytest.mark.parametrize(
    ("page", "folder"), [("survey", "survey"), ("protein", "protein"), ("rbm", "mnist")]
)
def test_a_tutorial_on_its_real_files(data_dir, page, folder):
    for path in (data_dir / folder).iterdir():
        if path.name in CUT_TO_SITES:
            family = gf.io.read_alignment(path)[:100]
            rows = [row[: CUT_TO_SITES[path.name]] for row in family.sequences]
            gf.io.write_fasta(rows, path.name, names=family.names)
        elif path.name.endswith("images-idx3-ubyte.gz"):
            with open(path.name, "wb") as file:  # The content tells the format, not the name.
                images = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
                np.save(file, images.reshape(-1, 28, 28)[:, 2::4, 2::4])
        else:
            Path(path.name).write_bytes(path.read_bytes())
    run(f"docs/tutorial-{page}.md", ("sh", "python"))


def test_the_command_line_page_names_every_option():
    flags = {flag for c in main.commands.values() for p in c.params for flag in p.opts}
    written = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text_of("docs/command-line.md")))
    assert written - {"--help", "--no-header"} == {flag for flag in flags if flag.startswith("--")}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (name or page.name)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
