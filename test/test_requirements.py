"""setup.cfg declares what the package imports, and the lock file agrees with it."""

import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT


def users_requirements():
    """The requirements of the package and of its extras, except those for development."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lines = setup["options"]["install_requires"].splitlines()
    for extra, listed in setup["options.extras_require"].items():
        if extra not in ("dev", "benchmark"):
            lines += listed.splitlines()
    return [Requirement(line) for line in lines if line]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def test_every_imported_package_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in users_requirements()}
    imported = {
        name for path in ROOT.glob("espnet_cisbwe/**/*.py") for name in imported_packages(path)
    }
    providers = packages_distributions()
    # A CUDA build of torch brings the one release of Triton that suits it. We can do without.
    for name in imported - sys.stdlib_module_names - {"espnet_cisbwe", "triton"}:
        assert declared & set(map(canonicalize_name, providers.get(name, [name]))), name


def test_every_requirement_is_bounded_and_allows_a_locked_version():
    locked = re.findall(r"^(\S+)==(\S+)", (ROOT / "tools/requirements.lock").read_text(), re.M)
    for requirement in users_requirements():
        assert requirement.specifier, requirement
        if requirement.marker is None:
            versions = [
                version for name, version in locked if name == canonicalize_name(requirement.name)
            ]
            assert list(requirement.specifier.filter(versions)), requirement
