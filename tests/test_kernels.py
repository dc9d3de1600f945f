"""Each compiled loop against its NumPy twin, on the arguments that real commands give it."""

import copy
import importlib
import os
import pkgutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from tables import saved, stories
from test_auto_oracle import keep_every_member, table

import nbcli
from nbcli.core.compiled import Kernel
from nbcli.scorer import joining

CALLS = 12  # that are compared, of each kernel in each command


def all_kernels():
    names = (module.name for module in pkgutil.walk_packages(nbcli.__path__, "nbcli."))
    modules = (importlib.import_module(name) for name in names if "__main__" not in name)
    found = (value for module in modules for value in vars(module).values())
    return {kernel.loop.__name__ for kernel in found if isinstance(kernel, Kernel)}


def assert_alike(found, expected, name):
    if isinstance(expected, tuple):
        for part, expected_part in zip(found, expected, strict=True):
            assert_alike(part, expected_part, name)
    elif expected is not None:
        is_float = np.asarray(expected).dtype.kind == "f"
        tolerance = 1e-5 if is_float else 0
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=name)


def test_every_kernel_agrees_with_its_twin(cli, monkeypatch):
    calls, compared = Counter(), set()

    def both(kernel, *arguments):
        name = kernel.loop.__name__
        calls[name] += 1
        if calls[name] > CALLS:
            return kernel.compiled(*arguments)
        copies = copy.deepcopy(arguments)
        found = kernel.compiled(*arguments)
        assert_alike((found, arguments), (kernel.plain(*copies), copies), name)
        compared.add(name)
        return found

    monkeypatch.setattr(Kernel, "__call__", both)
    monkeypatch.setattr("nbcli.core.compiled.LOADING_SECONDS", 0)
    three, many = table(800), saved(table(3000, seed=1), "many.csv")
    keep_every_member(monkeypatch)
    for frame in (three, three.assign(y=three.y == 1)):
        for model in ("auto", "aode", "spode"):
            predict = f"predict model.joblib {many}"
            for command in (
                f"train {saved(frame)} --model {model}",
                predict,
                f"{predict} --reasons 1",
                f"predict model.joblib {saved(table(1), 'one.csv')}",
            ):
                calls.clear()
                cli(f"{command} --jobs 1")
    calls.clear()
    cli(f"train {saved(table(20_000))} --model tan --bins 40 --jobs 1")
    cli(f"train {saved(stories(40))} --jobs 1")
    assert compared == all_kernels()


@pytest.mark.parametrize("n_classes", [3, 8, 19])
def test_lines_are_joined_in_vectors_for_any_number_of_classes(n_classes):
    rng = np.random.default_rng(0)
    table, lines = rng.random((4, 9, n_classes)), rng.integers(9, size=(50, 6), dtype=np.int32)
    parents, lanes = rng.integers(-1, 4, 50, np.int32), (0,) * min(n_classes, joining.MAX_LANES)
    for multiplies, operation in ((True, np.prod), (False, np.sum)):
        total = np.ones((50, n_classes))
        joining._join.compiled(table, lines, parents, multiplies, total, lanes)
        added = operation(table[parents[:, None], lines], axis=1) * (parents[:, None] >= 0)
        assert total == pytest.approx(1 + added, rel=1e-12)


@pytest.mark.parametrize("command", ["train play.csv", "predict model.joblib one.csv"])
def test_a_small_job_does_not_load_the_compiler(cli, command):
    cli(f"train {saved(table(800))}")
    saved(table(1), "one.csv")
    arguments = [sys.executable, "-X", "importtime", "-m", "nbcli", *command.split()]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported and "numba" not in imported


@pytest.fixture
def installed(tmp_path):
    """Run a small module with a kernel, in a process of its own. It says which twin ran."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/loops.py").write_text(
        "from nbcli.core.compiled import Kernel\n"
        "def loop(x):\n    return x + 1\n"
        "kernel = Kernel(loop, lambda x: -(x + 1), lambda x: 9.0)\n"
        "found = kernel(1)\n"
        "hits = sum(kernel.compiled.stats.cache_hits.values()) if found > 0 else 0\n"
        "print('numpy' if found == -2 else 'cached' if hits else 'compiled')\n"
    )

    def run(**variables):
        paths = os.pathsep.join([str(tmp_path / "site"), *sys.path])
        kept = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        environment = kept | {"PYTHONPATH": paths, "TMPDIR": str(tmp_path)} | variables
        command = [sys.executable, "-m", "loops"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


def test_a_damaged_cache_is_written_again_or_done_without(installed, tmp_path):
    assert installed() == "compiled"
    (index,), (code,) = (list(tmp_path.rglob(f"*.{ending}")) for ending in ("nbi", "nbc"))
    index.write_bytes(b"")
    assert installed() == "compiled"
    code.write_bytes(b"")
    assert (installed(), installed()) == ("compiled", "cached")
    code.unlink()
    code.mkdir()  # so that it cannot be written, whoever runs the tests
    assert installed() == "compiled"
    index.unlink()
    index.mkdir()
    assert installed() == "numpy"


def test_numpy_stands_in_where_numba_will_not_import(installed, tmp_path):
    (tmp_path / "site/numba.py").write_text("raise OSError('no LLVM')")
    assert installed() == "numpy"


def test_an_install_with_nowhere_to_cache_compiles_once(installed, tmp_path):
    blocked = tmp_path / "site/__pycache__"
    blocked.write_text("a file, so that no folder can be made")
    homeless = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert (installed(**homeless), installed(**homeless)) == ("compiled", "cached")
    (folder,) = tmp_path.glob("nbcli-numba-*")
    folder.chmod(0o777)  # others could now put code there
    assert installed(**homeless) == "numpy"
