"""The examples in the manual run as written."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import pyboost
import pyboost.plot

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for page in PAGES
}


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if blocks])
def test_page(page, capsys):
    code = "\n".join(EXAMPLES[page])
    if "import onnxruntime" in code:
        pytest.importorskip("onnxruntime")
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("name", ["BoostRegressor", "BoostClassifier", "BoostRanker"])
def test_the_reference_is_whole(name):
    model, reference = getattr(pyboost, name)(), (ROOT / "docs/api.md").read_text("utf-8")
    own = [base for base in type(model).__mro__ if base.__module__.startswith("pyboost")]
    calls = [
        call for base in own for call in vars(base) if not call.startswith(("_", "set_", "fit"))
    ]
    names = [*pyboost.__all__, *model.get_params(), *inspect.signature(model.fit).parameters]
    assert [name for name in names + calls if f"`{name}`" not in reference] == []


def test_every_public_call_has_a_signature():
    """Editors and wrappers ask for it, and that evaluates the annotations."""
    modules = [pyboost, pyboost.callbacks, pyboost.plot]
    calls = [getattr(module, name) for module in modules for name in dir(module) if name[0] != "_"]
    for kind in filter(inspect.isclass, list(calls)):
        calls += [call for name, call in inspect.getmembers(kind) if name[0] != "_"]
    own = [call for call in filter(inspect.isfunction, calls) if "pyboost" in call.__module__]
    assert "ax" in {name for call in own for name in inspect.signature(call).parameters}


def test_quickstart(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    assert float(re.search(r"test accuracy: (\S+)", capsys.readouterr().out)[1]) > 0.92
