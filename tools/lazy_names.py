"""Tells the API reference, which reads the source without running it, where each public name lives."""

import griffe

from deviance import _HOMES


class LazyNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        for name, home in _HOMES.items():
            pkg.set_member(name, griffe.Alias(name, f"deviance.{home}.{name}"))
