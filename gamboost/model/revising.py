"""A model's calls that give another model of the same data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, cast

import numpy as np
import pandas as pd

from gamboost.errors import FormulaError, number, one_of
from gamboost.families.lss.base import LSSFamily
from gamboost.formula import revision
from gamboost.formula.formula import Formula, Sides
from gamboost.linalg.threads import numerics
from gamboost.model.inferring import Inferring
from gamboost.training import call
from gamboost.training.deselection import as_deselected, deselected

Change = str | Formula
_STEP_SETTINGS = {"mstop", "nu", "control", "descent", "method", "validation"}


class Revising(Inferring):
    @property
    def formula(self) -> str | dict[str, str] | None:
        """As text, with `.` written out. One for each of several parameters; None for a matrix."""
        if self._structure.from_matrix:
            return None
        texts = {name: revision.text(x) for name, x in call.formulas(self._structure).items()}
        return texts if len(texts) > 1 else texts["mu"]

    @property
    def variables(self) -> list[str]:
        """The columns that the terms read, selected or not."""
        return list(self._structure.all_columns)

    @property
    def weights(self) -> pd.Series:
        """Those of the training rows. Unless they are counts, they have a mean of 1."""
        return pd.Series(self._every_row.weights, self._rows(None).index, name="weights", copy=True)

    def update(
        self, formula: Change | Mapping[str, Change] | None = None, **settings: object
    ) -> Self:
        """Fit again, with another formula, other `data`, or any other argument changed.

        In `formula`, `.` stands for what that side was. `- x` removes a term or, if there is
        none of that name, all terms of a variable. Unless it is given, mstop is this model's.
        A model from `tune` is tuned again, unless the steps are given, as by `mstop` or `nu`.
        Likewise a refit is refitted.

        >>> model.update(". ~ . - age + bols(kneebreadth)", nu=0.3).formula
        'DEXfat ~ hipcirc + waistcirc + bols(kneebreadth)'
        """
        if self._fit.covariance and not _STEP_SETTINGS & settings.keys():
            return self._updated(formula, settings | {"mstop": 0}).refit()
        tunings = [choice for choice in self._fit.choices if choice.kind == "tune"]
        if not (tunings or self._structure.shrinkage) or _STEP_SETTINGS & settings.keys():
            return self._updated(formula, settings)
        model = self._updated(formula, settings | {"mstop": 0})
        has_same_rows = {"data", "x", "weights"}.isdisjoint(settings) and np.array_equal(
            model._sample().used, self._sample().used
        )
        had_folds = bool(tunings and tunings[-1].options["given"])
        splits = tunings[-1].rows if had_folds and has_same_rows else None
        if had_folds and not splits:
            raise ValueError(
                "The folds of tune() belong to the old rows, and no file holds them. "
                "Call update(..., mstop=0).tune(folds)."
            )
        with numerics():
            return model._tuned(splits or [], 0, model._workers(None, None))

    def _updated(
        self, formula: Change | Mapping[str, Change] | None, settings: call.Arguments
    ) -> Self:
        formulas = None if self._structure.from_matrix else self._revised(formula)
        if self._structure.from_matrix and formula is not None:
            raise ValueError("A model that was fitted to a matrix has no formula. Give x=.")
        model = self._fitted_again(formulas, settings)
        changes = formula.values() if isinstance(formula, Mapping) else [formula]
        if not self._fit.candidates or not any(map(revision.keeps_terms, changes)):
            return model
        # Deselection chose these terms, perhaps on some of these rows, so folds must know of it.
        is_same = formula is None and set(self.terms) <= set(model.terms)
        kept = self.terms if is_same else model.terms
        try:
            whole = formulas and call.with_deselected(self._fit, formulas)
            model = self._fitted_again(whole, settings) if whole else model
        except ValueError:
            if "data" not in settings:
                raise
            return model  # other data need not hold what was deselected
        return type(self)(
            *as_deselected(model._fit, model._trained(), kept, self._fit, model._pool)
        )

    def _fitted_again(self, formulas: dict[str, Sides] | None, settings: call.Arguments) -> Self:
        structure = self._structure
        sample = self._sample()
        arguments = call.settings(self._fit, sample) | {"progress": self._pool.progress}
        if "control" in settings:
            del arguments["mstop"], arguments["nu"]
        if isinstance(more := settings.get("objects"), Mapping) and sample.source:
            settings["objects"] = {**sample.source.objects, **more}
        if not {"data", "x"}.isdisjoint(settings):
            per_row = {
                "weights": structure.roles.given_weights,
                "offset": structure.roles.given_offset,
            }
            for name in (name for name, was in per_row.items() if was and name not in settings):
                raise ValueError(f"{name}= was an array for the old rows. Give it again, or None.")
        if formulas:
            each = {name: revision.as_formula(parts) for name, parts in formulas.items()}
            arguments["formula"] = each if len(each) > 1 else each["mu"]
            arguments["data"] = settings["data"] if "data" in settings else call.table(sample)
        elif structure.recipe.columns and not self._fit.candidates:  # as in a file of format 2
            raise ValueError("Update the model of the whole matrix, and then deselect again.")
        else:
            arguments |= call.matrix(sample)
        if settings.get("method") == "noncyclic" and "mstop" in arguments:
            arguments["mstop"] = len(self._fit.path)
        if "families" in arguments and "family" in settings:
            settings["families"] = settings.pop("family")
        if isinstance(other := settings.get("families"), LSSFamily):
            _for_other_parameters(arguments, other.parameters)
        model = cast(Self, call.entry_of(structure)(**arguments | settings))
        if model._structure.unseen == structure.unseen:
            return model
        own = replace(model._structure, unseen=structure.unseen)
        problem = replace(model._trained(), structure=own)
        return type(self)(replace(model._fit, structure=own), problem, model._pool)

    def _revised(self, given: Change | Mapping[str, Change] | None) -> dict[str, Sides]:
        each = call.formulas(self._structure)
        labels = None if self._structure.linear else self._structure.terms.labels
        changes = given if isinstance(given, Mapping) else dict.fromkeys(each, given)
        for name, change in changes.items():
            if change is not None:
                old = each[one_of("A key of formula", name, each)]
                try:
                    each[name] = revision.revised(old, change, labels)
                except FormulaError as error:
                    if len(each) > 1:
                        error.add_note(f"This is in {name}. Give a mapping to change only some.")
                    raise
        return each

    @numerics()
    def deselect(self, threshold: float = 0.01) -> Self:
        """Fit again, to the same mstop, with only the terms that have this share of `varimp`.

        It removes the false terms that tuning for prediction lets in (Strömer et al. 2022).
        Resampling the result starts from all terms, and deselects in each fold.

        >>> model.deselect(0.05).terms
        ['bbs(hipcirc, df = 4)', 'bbs(waistcirc, df = 4)']
        """
        self._require_path("deselect()")
        threshold = number("threshold", threshold, 0, 1, "[]")
        return type(self)(*deselected(self._fit, self._trained(), threshold, self._pool.progress))


def _for_other_parameters(arguments: call.Arguments, parameters: Sequence[str]) -> None:
    """A parameter that the old family lacked is treated as its last, but for the offset."""
    for name, each in arguments.items():
        if name in ("formula", "mstop", "nu", "offset") and isinstance(each, dict):
            last = None if name == "offset" else list(each.values())[-1]
            arguments[name] = {parameter: each.get(parameter, last) for parameter in parameters}
