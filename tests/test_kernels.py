"""Each compiled loop against its NumPy twin, on the arguments that real commands give it."""

import copy
import importlib
import pkgutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from tables import saved
from test_auto_oracle import table

import nbcli
from nbcli.core.compiled import Kernel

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
    monkeypatch.setenv("NBCLI_NUMBA", "1")
    three, many = table(800), saved(table(3000, seed=1), "many.csv")
    monkeypatch.setattr("nbcli.models.auto.boosting.training.NATS_LEFT", -1000)
    monkeypatch.setattr("nbcli.models.auto.training.MIN_NATS", -1000)
    for frame in (three, three.assign(y=three.y == 1)):
        for model in ("auto", "aode", "spode"):
            predict = f"predict model.joblib {many}"
            for command in (
                f"train {saved(frame)} --model {model}",
                predict,
                f"{predict} --reasons 1",
            ):
                calls.clear()
                cli(f"{command} --jobs 1")
    calls.clear()
    cli(f"train {saved(table(20_000))} --model tan --bins 40 --jobs 1")
    assert compared == all_kernels()


@pytest.mark.parametrize("command", ["train play.csv", "predict model.joblib one.csv"])
def test_a_small_job_does_not_load_the_compiler(cli, command):
    cli(f"train {saved(table(800))}")
    saved(table(1), "one.csv")
    arguments = [sys.executable, "-X", "importtime", "-m", "nbcli", *command.split()]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported and "numba" not in imported
