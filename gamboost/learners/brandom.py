"""Random intercepts and slopes: with an estimated variance, or as a ridge term that competes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.conventions import MBOOST
from gamboost.errors import one_of
from gamboost.frame.columns import Factor, Level, Matrix, as_factor
from gamboost.frame.expression import Expression, Variables, title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis, check_width
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import CONTRASTS, encode_factor
from gamboost.learners.basis.encoders import (
    Beside,
    ByLevel,
    Encoder,
    Indicators,
    Intercept,
    Numbers,
    OnGrid,
)
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.bols import linear_basis
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.penalties import Penalty, full

_MOST_EFFECTS = 12  # of one level, whose covariances are all estimated


@dataclass(frozen=True, eq=False)
class RandomEffect(Basis):
    """Some effects for each level of a factor. Its kind is "random" if their variance is estimated.

    The coefficients go level after level.
    """

    effects: tuple[str, ...] = ()  # their names
    factor: str = ""  # that of the grouping

    @property
    def by_level(self) -> ByLevel:
        """Its encoder, without any classes."""
        found = self.encoder.parts[0] if isinstance(self.encoder, OnGrid) else self.encoder
        assert isinstance(found, ByLevel)
        return found

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.by_level.group.levels

    def on_levels(self, frame: Frame, lacking_is_new: bool = False) -> tuple[Array, Array]:
        """Each row's level, and what multiplies its effects. New levels count on from the known.

        A row with a missing value has no effect, unless it only lacks its level, and that is new.
        """
        group, multipliers = self.by_level.group, self.by_level.parts[1]
        codes = np.full(len(frame), len(group.levels) * lacking_is_new)
        values = np.zeros((len(frame), len(self.effects)))
        if (rows := frame.known([group.variable])).size:
            known = frame.take(rows)
            own = known.codes(group.variable, group.levels, True).astype(codes.dtype)
            if (is_new := own < 0).any():
                labels = as_factor(known.variable(group.variable), self.factor).codes[is_new]
                own[is_new] = len(group.levels) + np.unique(labels, return_inverse=True)[1]
            codes[rows] = own
        slopes = [leaf.variable for leaf in multipliers.leaves()]
        if (rows := frame.known(slopes if lacking_is_new else self.variables)).size:
            values[rows] = multipliers.rows(frame.take(rows)).to_sparse().toarray()
        return codes, values


def random_effect(group: Expression, name: str, intercept: bool, slopes: Variables) -> Term:
    """The term (1 + slopes | group), or without `intercept` (0 + slopes | group)."""

    def build(context: Context) -> Basis:
        context = context.complete_in((group, *slopes))
        if not len(context.frame) or context.is_constant(group):
            return context.inert(group, (group, *slopes))
        factor = _grouping(context, group)
        parts: list[Encoder] = [Intercept()] * intercept
        effects = [INTERCEPT] * intercept
        for slope in slopes:
            has_constant = any(not isinstance(part, Numbers) for part in parts)
            part, own = _multiplier(context, slope, has_constant)
            parts.append(part)
            effects += own
        multipliers = Beside(tuple(parts))
        _check(context, factor, multipliers, effects)
        ends = [""] if effects == [INTERCEPT] else [f":{effect}" for effect in effects]
        names = tuple(f"{name}{level}{end}" for level in factor.labels for end in ends)
        encoder = ByLevel(
            (Indicators(group, factor.levels, lenient=True), multipliers), len(effects)
        )
        basis = RandomEffect(
            encoder, names, Penalty.ridge(len(names)), "random", effects=tuple(effects), factor=name
        )
        if context.has_likelihood:
            return basis
        if len(effects) > 1:
            check_width(len(names))
        squares = (multipliers.rows(context.frame).to_sparse() ** 2).mean(axis=0)
        penalty = Penalty(np.tile(squares, len(factor.levels)), 0)  # so that units do not matter
        return replace(basis, kind="levels", penalty=penalty, df=_ridge_df(len(names)))

    return Term((group, *slopes), build, handles_missing=True)


def _ridge_df(width: int) -> float:
    """Where no variance can be estimated: enough that a step moves every level."""
    return max(width / 2, min(width - 1, 4))


def _grouping(context: Context, group: Expression) -> Factor:
    if not context.is_factor(group):
        labels = context.frame.numbers(group)
        if len(broken := labels[labels % 1 > 0]):
            wanted = "a factor, or whole numbers for groups"
            raise ValueError(f"{title(group)!r} must be {wanted}, but holds {broken[0]:.15g}.")
    return context.frame.factor(group)


def _multiplier(
    context: Context, slope: Expression, has_constant: bool
) -> tuple[Encoder, list[str]]:
    """The columns of one slope, and their names."""
    if context.is_factor(slope):
        contrast = "contr.treatment" if has_constant else "contr.dummy"
        encoder, _, names = encode_factor(slope, context.frame.factor(slope), contrast)
        return encoder, list(names)
    column = context.frame.variable(slope)
    ends = column.names if isinstance(column, Matrix) else [""]
    return Numbers(slope, len(ends)), [f"{title(slope)}{end}" for end in ends]


def _check(context: Context, factor: Factor, multipliers: Encoder, effects: list[str]) -> None:
    if len(effects) > _MOST_EFFECTS:
        raise ValueError(
            f"Each level would have {len(effects)} effects, and the limit is {_MOST_EFFECTS}. "
            "For a factor f within g, write (1 | g/f)."
        )
    gram = full(multipliers.rows(context.frame).gram(np.ones(len(factor))))
    sizes = np.sqrt(gram.diagonal())
    if not sizes.all() or np.linalg.eigvalsh(gram / np.outer(sizes, sizes))[0] < 1e-11:
        raise ValueError(
            f"Its effects {', '.join(effects)} cannot be told apart: one is constant, or a sum of "
            "the others. If a slope's variable lies far from 0, centre it."
        )
    if context.has_residual and context.has_likelihood and len(factor.levels) == len(factor):
        raise ValueError(
            "Each row has a level of its own, so its effect cannot be told from the residual."
        )


@learner
def brandom(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    df: float | None = None,
    lambda_: float | None = None,
    contrasts_arg: str = "contr.dummy",
) -> Term:
    """A random effect, as `(1 | g)`. A level that training did not see has the effect 0.

    Parameters
    ----------
    *x
        The grouping variable. Whole numbers count as labels.
    by
        A number, for the random slope `(0 + by | g)`, or a factor.
    df, lambda_
        With either, it is a ridge term of this strength, which competes with the other terms and
        has no variance. `lambda_` overrides `df`.
    index, contrasts_arg
        As in `bols`.

    Examples
    --------
    >>> gb.brandom("site", df=10)
    brandom(site, df = 10)
    """
    variables, modifier = as_variables(x), By.of(by)
    df, lambda_ = strength(df, lambda_)
    contrast = one_of("contrasts.arg", contrasts_arg, CONTRASTS)
    is_plain = len(variables) == 1 and contrast == "contr.dummy" and index is None
    slopes = modifier.after(())
    random = random_effect(variables[0], title(variables[0]), not slopes, slopes)

    def ridge(context: Context) -> Basis:
        group, grows = variables[0], context.conventions.random_effects and context.is_summand
        context = context._replace(conventions=MBOOST)  # a plain ridge
        if all(map(context.is_constant, variables)):
            return context.inert(group, modifier.after(variables))
        if context.is_factor(group) or len(variables) > 1:
            contrasts = [contrast] * len(variables)
            basis = linear_basis(context, variables, True, contrasts, "df", modifier)
            if isinstance(basis.encoder, Indicators):
                basis = replace(basis, encoder=replace(basis.encoder, lenient=True))
        else:
            encoder, coding, names = encode_factor(group, _grouping(context, group), contrast, True)
            basis = Basis(encoder, names, Penalty.ridge(len(names)), "levels", transform=coding)
        default = max(_ridge_df(basis.width), 4) if grows else 4
        return modifier.finish(basis, context, df, lambda_, default)

    competing = Term(modifier.after(variables), ridge).indexed(index)
    if not is_plain or df is not None or lambda_ is not None:
        return competing

    def build(context: Context) -> Basis | list[Basis]:
        is_random = context.conventions.random_effects and context.is_summand
        return (random if is_random else competing).built(context)

    return replace(random, build=build)
