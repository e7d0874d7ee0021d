"""Building the classes that a config names, including those that other packages add."""

import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

import yaml

from espnet_cisbwe.errors import InputError

T = TypeVar("T")
# A parameter with one of these annotations never takes text, such as a quoted "0.5".
_NOT_TEXT = (bool, int, float, int | None, float | None)


def call_with_conf(factory: Callable[..., T], where: str, *args: Any, **conf: Any) -> T:
    """Call `factory(*args, **conf)`, and report a mistake in `conf` as an `InputError`.

    Args:
        factory: A class or a function.
        where: The name of the config section that `conf` came from, for error messages.
    """
    signature = inspect.signature(factory)
    try:
        # The partial binding goes first so that a misspelt key is named, not the one it misses.
        signature.bind_partial(*args, **conf)
        signature.bind(*args, **conf)
    except TypeError as error:
        keys = ", ".join(list(signature.parameters)[len(args) :])
        raise InputError(f"{where}: {error}; its keys are: {keys}") from None

    for key, parameter in signature.parameters.items():
        value = conf.get(key)
        if isinstance(value, str) and parameter.annotation in _NOT_TEXT:
            raise InputError(f"{where}: {key} is the text {value!r}; write it as a plain value")
        # YAML has no tuples, so a default that was one comes back from a saved config as a list.
        if isinstance(value, list) and isinstance(parameter.default, tuple):
            conf[key] = tuple(value)

    try:
        return factory(*args, **conf)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} cannot be built from {conf}: {error}") from error


def default_arguments(factory: Callable[..., Any], positional: int = 0) -> dict[str, Any]:
    """Return the defaults of `factory`'s keyword arguments, as a saved config would hold them.

    A default that YAML cannot hold, such as a class, is left out: no config could set it.

    Args:
        factory: A class or a function.
        positional: How many leading arguments the caller supplies itself.
    """
    defaults = {}
    for parameter in list(inspect.signature(factory).parameters.values())[positional:]:
        if parameter.default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY:
            continue
        try:
            defaults[parameter.name] = yaml.safe_load(yaml.safe_dump(parameter.default))
        except yaml.YAMLError:
            continue
    return defaults


class Registry(Generic[T]):
    """The classes of one kind, by name: ours, and those at the entry point `espnet_cisbwe.KIND`.

    Args:
        kind: What the classes are, such as `generator`.
        built_in: Our own classes. Another package cannot replace these.
    """

    def __init__(self, kind: str, built_in: Mapping[str, type[T]]) -> None:
        self.kind = kind
        self.built_in = built_in

    def classes(self) -> dict[str, type[T]]:
        """Return every class by its name. This imports the packages that add any."""
        entries = entry_points(group=f"espnet_cisbwe.{self.kind}")
        added = {entry.name: entry.load() for entry in entries}
        return {**added, **self.built_in}

    def find(self, name: str) -> type[T]:
        """Return the class called `name`, in either case."""
        classes = self.classes()
        if str(name).lower() not in classes:
            raise InputError(f"unknown {self.kind} {name!r}; choose from {', '.join(classes)}")
        return classes[name.lower()]

    def build(self, name: str, conf: Mapping[str, Any] | None, *args: Any) -> T:
        """Make the class called `name` from the caller's `args` and the user's `conf`."""
        return call_with_conf(self.find(name), f"{self.kind} {name}", *args, **(conf or {}))
