"""The whole report: its sections in their order, and the template that makes HTML of them."""

import platform
from base64 import b64encode
from importlib import metadata, resources

from gamboost.errors import warnings_held_back
from gamboost.report import (
    contrasts,
    diagnostics,
    effects,
    importance,
    methods,
    scores,
    terms,
    tuning,
    variances,
)
from gamboost.report.blocks import Blocks, Table
from gamboost.report.scoring import scored
from gamboost.report.subject import Subject
from gamboost.training.checks.convergence import check_end, check_start
from gamboost.version import __version__

_LIBRARIES = "numpy", "scipy", "pandas", "numba", "matplotlib"


def page(subject: Subject) -> str:
    import jinja2

    with warnings_held_back() as warned:  # they are for the reader
        if (rows := subject.rows) and not subject.fit.covariance:
            check_start(subject.fit, rows)
            check_end(subject.fit, rows)
        residuals = list(diagnostics.section(subject))  # first, since it checks some arguments
        scoring = scored(subject)
        sections = {
            "Methods": list(methods.section(subject, scoring)),
            "Terms": list(terms.section(subject)),
            "Random effects": list(variances.section(subject)),
            "Contrasts and tests": list(contrasts.section(subject)),
            "Effects": list(effects.section(subject)),
            "Importance": list(importance.section(subject)),
            "Prediction": list(scores.section(subject, scoring)),
            "Diagnostics": residuals,
            "Software": list(_software(subject)),
        }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    template = resources.files(__package__).joinpath("template.html").read_text("utf-8")
    return environment.from_string(template).render(
        title=subject.options.title or f"A model of {subject.response}",
        cautions=list(dict.fromkeys([*tuning.cautions(subject.fit), *warned])),
        sections={name: blocks for name, blocks in sections.items() if blocks},
    )


def _software(subject: Subject) -> Blocks:
    rows = [["gamboost", __version__], ["Python", platform.python_version()]]
    rows += [[name, metadata.version(name)] for name in _LIBRARIES]
    seed = subject.options.seed
    drawn = f" Its random draws used the seed {seed}." * isinstance(seed, int)
    yield Table(f"The versions that wrote this report.{drawn}", ["Software", "Version"], rows)
