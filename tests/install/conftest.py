"""Installs a package in a fresh environment outside the checkout: `--package=WHEEL_OR_URL`."""

import venv
from pathlib import Path

import pytest
from installed import Installed


def pytest_addoption(parser):
    parser.addoption("--package", help="a release wheel, or anything else that pip installs")


@pytest.fixture(scope="session")
def package(request):
    name = request.config.getoption("package")
    if name is None:
        pytest.exit("tests/install needs --package=WHEEL_OR_URL")
    return str(Path(name).resolve()) if Path(name).exists() else name


@pytest.fixture(scope="session")
def installed(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return Installed.by_pip(package, folder)
