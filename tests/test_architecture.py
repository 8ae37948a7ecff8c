"""Imports run one way, and quick commands load nothing heavy."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import observerzoo

PACKAGE = Path(observerzoo.__file__).parent
LAYERS = [
    "arrays",
    "errors",
    "files",
    "data",
    "experiment",
    "compiler",
    "models",
    "parallel",
    "likelihood",
    "results",
    "inference",
    "comparison",
    "studies",
    "reports",
    "cli",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                if name[0] == "observerzoo":
                    yield name[1] if len(name) > 1 else "the top level"


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert paths
    assert [(p.name, x) for p in paths for x in imported_layers(p) if x not in allowed] == []


def run_time_imports(node):
    """The dotted names that are imported, in functions too, but not for annotations alone."""
    if isinstance(node, ast.ImportFrom):
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from run_time_imports(child)


def test_no_modules_import_each_other():
    imports = {}
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        name = name.removesuffix(".__init__")
        found = run_time_imports(ast.parse(path.read_text(encoding="utf-8")))
        # A module's own packages are imported before it in any case.
        imports[name] = {other for other in found if not f"{name}.".startswith(f"{other}.")}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("observerzoo.errors") < order.index("observerzoo.cli")


@pytest.mark.parametrize("layer", ["compiler", "likelihood", "inference"])
def test_the_engine_knows_no_task(layer):
    words = re.compile(r"\b(rho|sigma_s|\w+_present)\b|[\"']present[\"']")
    paths = PACKAGE.glob(f"{layer}/**/*.py")
    assert [path.name for path in paths if words.search(path.read_text(encoding="utf-8"))] == []


def test_every_public_name_exists():
    assert all(callable(getattr(observerzoo, name)) for name in observerzoo.__all__)


def test_quick_commands_import_nothing_heavy(tmp_path):
    path = tmp_path / "trials.csv"
    path.write_text("subject,rho,sigma_s,response,s1,s2\na,0,15,1,0,12\na,0,15,0,-20,9\n")
    script = f"""
import sys
from observerzoo.cli import app
for arguments in (["--help"], ["models"], ["models", "VP9"], ["check", {str(path)!r}]):
    app(arguments, standalone_mode=False)
print("loaded", sorted({{"pymc", "pytensor", "numba", "arviz", "matplotlib"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.endswith("loaded []\n"), result.stderr
