"""What mkdocstrings cannot tell from the source alone."""

import re

import griffe

_SHARED_ENTRY = re.compile(r"(?m)^(\w+(?:, \w+)+)(\n(?:    .*(?:\n|\Z))+)")


def _one_for_each(entry: re.Match[str]) -> str:
    return "".join(f"{name}{entry[2].rstrip()}\n" for name in entry[1].split(", "))


class Completed(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        """Short docstrings give their example no heading, without which it is not set as code."""
        if obj.docstring and "\nExamples\n" not in obj.docstring.value:
            heading = "\n\nExamples\n--------\n>>>"
            obj.docstring.value = obj.docstring.value.replace("\n\n>>>", heading, 1)
        if obj.docstring:  # Arguments that share an entry would all get the type of the first.
            obj.docstring.value = _SHARED_ENTRY.sub(_one_for_each, obj.docstring.value)

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        """A family under `@built_in` is a dataclass, whose fields are its arguments."""
        for decorator in cls.decorators:
            if decorator.callable_path.endswith(".built_in"):
                decorator.value = griffe.ExprName("dataclasses.dataclass")
