"""Name-to-class tables that other packages can add to."""

import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

from espnet_cisbwe.errors import InputError

T = TypeVar("T")
_NOT_TEXT = (bool, int, float, int | None, float | None)


def call_with_conf(factory: Callable[..., T], where: str, *args: Any, **conf: Any) -> T:
    """Call `factory`, naming a misspelt or missing key of the config section `where`."""
    signature = inspect.signature(factory)
    try:
        signature.bind_partial(*args, **conf)
        signature.bind(*args, **conf)
    except TypeError as error:
        keys = ", ".join(list(signature.parameters)[len(args) :])
        raise InputError(f"{where}: {error}; its keys are: {keys}") from None
    for key, value in conf.items():
        parameter = signature.parameters.get(key)
        if parameter and isinstance(value, str) and parameter.annotation in _NOT_TEXT:
            raise InputError(f"{where}: {key} is the text {value!r}; write it as a plain value")
    try:
        return factory(*args, **conf)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} cannot be built from {conf}: {error}") from error


class Registry(Generic[T]):
    """Our classes of one kind, and those at the entry point `espnet_cisbwe.<kind>`."""

    def __init__(self, kind: str, built_in: Mapping[str, type[T]]) -> None:
        self.kind = kind
        self.built_in = built_in

    def classes(self) -> dict[str, type[T]]:
        plugins = entry_points(group=f"espnet_cisbwe.{self.kind}")
        return {**{entry.name: entry.load() for entry in plugins}, **self.built_in}

    def build(self, name: str, conf: Mapping[str, Any] | None, *args: Any) -> T:
        """Make the class `name` from positional `args` and the user's `conf`."""
        classes = self.classes()
        if str(name).lower() not in classes:
            raise InputError(f"unknown {self.kind} {name!r}; choose from {', '.join(classes)}")
        return call_with_conf(classes[name.lower()], f"{self.kind} {name}", *args, **(conf or {}))
