"""What mkdocstrings cannot tell from the source alone."""

import griffe


class Completed(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        """Short docstrings give their example no heading, without which it is not set as code."""
        if obj.docstring and "\nExamples\n" not in obj.docstring.value:
            heading = "\n\nExamples\n--------\n>>>"
            obj.docstring.value = obj.docstring.value.replace("\n\n>>>", heading, 1)

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        """A family under `@built_in` is a dataclass, whose fields are its arguments."""
        for decorator in cls.decorators:
            if decorator.callable_path.endswith(".built_in"):
                decorator.value = griffe.ExprName("dataclasses.dataclass")
