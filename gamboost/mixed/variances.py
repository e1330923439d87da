"""The variances, and any nuisance and constants, with the greatest marginal likelihood."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.likelihood import moved
from gamboost.families.loss import Loss
from gamboost.families.nuisance import Scaled
from gamboost.families.tweedie.family import Tweedie
from gamboost.mixed.design import RandomDesign
from gamboost.mixed.laplace import Joint, Mode, unit_of

ROUGH, FINE = 0.05, 0.002  # how near a search must come, in standard errors
_REACH = 14.0  # of a logarithm in one search
_MOST_SEARCHES = 4
_MOST_MOVES = 20
_SHARES = (0.5 ** np.arange(8)).tolist()  # of a move, which are tried in turn
_STEP = 1e-4  # of a central difference in a logarithm


class Variances(NamedTuple):
    dispersion: float
    roots: list[Array]  # Λ of each term, in the order of the design

    def flat(self, design: RandomDesign) -> Array:
        """As an `Estimate` holds them: with the terms in the formula's order."""
        order = np.argsort([own.term for own in design.groupings])
        return np.concatenate([[self.dispersion], *(self.roots[j].ravel() for j in order)])

    @classmethod
    def of(cls, flat: Array, design: RandomDesign) -> "Variances":
        roots, end = {}, 1
        for own in sorted(design.groupings, key=lambda own: own.term):
            start, end = end, end + own.width**2
            roots[own.term] = flat[start:end].reshape(own.width, -1)
        return cls(float(flat[0]), [roots[own.term] for own in design.groupings])


class Marginal(NamedTuple):
    """Some variances, and the mode under them. `fixed` stands at the other terms' sum."""

    fixed: Loss
    design: RandomDesign
    variances: Variances
    mode: Mode

    @classmethod
    def of(
        cls, fixed: Loss, design: RandomDesign, variances: Variances, effects: Array | None = None
    ) -> "Marginal":
        """The search for the mode starts from some `effects` b, or from 0."""
        joint = Joint(fixed, design.scaled(variances.roots), np.zeros(design.size), variances[0])
        if effects is not None:
            pairs = zip(design.by_term(effects), variances.roots, strict=True)
            v = np.concatenate([(b @ np.linalg.inv(root).T).ravel() for b, root in pairs])
            joint = min(joint, joint.moved(0.0, v), key=lambda x: np.nan_to_num(x.risk, nan=np.inf))
        return cls(fixed, design, variances, Mode.of(joint))

    @classmethod
    def first(cls, fixed: Loss, design: RandomDesign) -> "Marginal":
        """A guess: each level's effects vary a little more than their estimates do by chance."""
        squares = fixed.risk / fixed.total_weight
        dispersion = (squares / 2 or 1.0) if fixed.family.is_gaussian else 1.0
        joint = Joint(fixed, design, np.zeros(design.size), dispersion)
        roots = [np.linalg.cholesky(2 * x) for x in _chance(design, joint.information)]
        return cls.of(fixed, design, Variances(dispersion, roots))

    def effects(self, v: Array | None = None) -> Array:
        """b = Λv, by default at the mode."""
        tables = self.design.by_term(self.mode.joint.v if v is None else v)
        pairs = zip(tables, self.variances.roots, strict=True)
        return np.concatenate([(own @ root.T).ravel() for own, root in pairs])

    def best(self, tolerance: float, layers: tuple[int, ...] = ()) -> "Marginal":
        """At the best variances and nuisance, and with the best constant in some `layers`."""
        found = self
        for _ in range(_MOST_SEARCHES):
            found, has_gone_far = _Search(found, layers).run(tolerance)
            if not has_gone_far:
                break
        return found

    def best_about(self, moves: Array, tolerance: float) -> "Marginal":
        """At the variances and nuisance that would be best once the other terms had made `moves`.

        Or else a variance would take in the square of a mean that is not yet fitted, and leave the
        other terms next to no reason to fit it. `moves` is moves × layers × rows.
        """
        if not len(moves):
            return self.best(tolerance)
        ahead = self.ahead(moves, tolerance)
        fixed = self.fixed.with_nuisance(ahead.fixed.nuisance)
        return Marginal.of(fixed, self.design, ahead.variances, ahead.effects())

    def ahead(self, moves: Array, tolerance: float) -> "Marginal":
        """With the best sum of `moves` added to the other terms, and the best variances there."""
        found = self.along(moves).best(tolerance)
        for _ in range(_MOST_SEARCHES):
            if (further := found.along(moves, tolerance)) is found:
                break
            found = further.best(tolerance)
        return found

    def along(self, moves: Array, tolerance: float = ROUGH) -> "Marginal":
        """As `ahead`, under the same variances."""
        found, flat = self, moves.reshape(len(moves), -1)
        for _ in range(_MOST_MOVES):
            mode, system = found.mode, found.mode.system
            slope = flat @ (mode.joint.scores - mode.correction).ravel()
            left = np.reshape([system.remainder(system.weigh(x)) for x in moves], flat.shape)
            gram = flat @ left.T
            units = np.sqrt(gram.diagonal().clip(1e-300))
            step = np.linalg.lstsq(gram / np.outer(units, units), slope / units, 1e-10)[0] / units
            if not slope @ step > tolerance**2:
                break
            for share in _SHARES:
                fixed = moved(found.fixed, share * step @ flat)
                if np.isfinite(fixed.risk):
                    trial = Marginal.of(fixed, self.design, self.variances, found.effects())
                    if trial.mode.risk < mode.risk:
                        found = trial
                        break
            else:
                break
        return found


def _chance(design: RandomDesign, information: Array) -> list[Array]:
    """For each term, the covariance with which a typical level's effects can be estimated."""
    found = []
    for own in design.groupings:
        total = np.einsum("ank,abn,bnl->kl", own.x, information, own.x)
        total += np.diag(1e-12 * total.diagonal() + (total.diagonal() <= 0))
        found.append(np.count_nonzero(np.bincount(own.codes)) * np.linalg.inv(total))
    return found


class _Search:
    """By L-BFGS, in coordinates that are 0 at the start and have standard errors of about 1.

    A term's root is Λ₀N, with a triangular N. Its diagonal moves on the scale of asinh(N/chance):
    like a logarithm where it is large, but so that it can reach 0.
    """

    def __init__(self, start: Marginal, layers: tuple[int, ...]) -> None:
        self._start, self._latest, self._layers = start, start, list(layers)
        self._family, joint, design = start.fixed.family, start.mode.joint, start.design
        chances = _chance(design, joint.information)
        # Near 0 a variance has no slope, and could never grow again.
        self._roots = list(map(_lifted, start.variances.roots, chances))
        self._chances = [
            np.linalg.norm(np.linalg.solve(root, np.linalg.cholesky(chance)), axis=1)
            for root, chance in zip(self._roots, chances, strict=True)
        ]
        self._lower = [np.tril_indices(own.width) for own in design.groupings]
        self._logs = self._to_logs(start.fixed.nuisance, start.variances.dispersion)
        levels = [np.count_nonzero(np.bincount(own.codes)) for own in design.groupings]
        units = [
            np.array([unit_of(joint, k) / min(levels) ** 0.5 for k in layers]),
            np.full(len(self._logs), start.fixed.total_weight**-0.5),
            *(np.full(len(i), n**-0.5) for (i, _), n in zip(self._lower, levels, strict=True)),
        ]
        self._units, self._edges = np.concatenate(units), np.cumsum(list(map(len, units)))[:-1]
        self._best = start

    def _to_logs(self, nuisance: Array, dispersion: float) -> Array:
        if self._family.is_gaussian:
            return np.log([dispersion])
        if self._family.ordered_classes:  # whose thresholds must keep their order
            return np.append(nuisance[0], np.log(np.diff(nuisance)))
        return np.log(nuisance)

    def _with_logs(self, loss: Loss, logs: Array) -> tuple[Loss, float]:
        """The loss at a nuisance, and the dispersion."""
        if self._family.is_gaussian:
            return loss, float(np.exp(logs[0]))
        if self._family.ordered_classes:
            return loss.with_nuisance(np.append(logs[0], np.exp(logs[1:])).cumsum()), 1.0
        return loss.with_nuisance(np.exp(logs)) if logs.size else loss, 1.0

    def run(self, tolerance: float) -> tuple[Marginal, bool]:
        """The best that it finds, and whether that is too far for these coordinates to suit it."""
        low, high = np.full((2, len(self._units)), [[-np.inf], [np.inf]])
        logs = slice(*self._edges[:2])
        is_diagonal = np.concatenate([i == j for i, j in self._lower])
        for ends, sign in (low, -1), (high, 1):
            ends[logs] = 2 * sign * _REACH
            ends[self._edges[1] :][is_diagonal] = sign * _REACH
        if isinstance(self._family, Scaled | Tweedie):
            low[logs], high[logs] = np.array(self._family.log_range) - self._logs
        result = scipy.optimize.minimize(
            self._risk_and_slopes, np.zeros(len(low)), method="L-BFGS-B", jac=True,
            bounds=scipy.optimize.Bounds(low / self._units, high / self._units),
            options={"gtol": tolerance, "ftol": 1e-13, "maxfun": 200, "maxls": 10},
        )  # fmt: skip
        entries = np.abs(result.x * self._units)[self._edges[1] :]
        return self._best, bool(entries[~is_diagonal].max(initial=0) > 1)

    def _risk_and_slopes(self, point: Array) -> tuple[float, Array]:
        constants, logs, *entries = np.split(point * self._units, self._edges)
        start, logs = self._start, self._logs + logs
        change = np.zeros(start.mode.joint.scores.shape)
        change[self._layers] = constants[:, None]
        fixed = moved(start.fixed, change) if self._layers else start.fixed
        fixed, dispersion = self._with_logs(fixed, logs)
        factors = list(map(_factor, entries, self._lower, self._chances))
        variances = Variances(dispersion, list(map(np.matmul, self._roots, factors)))
        try:
            found = Marginal.of(fixed, start.design, variances, self._latest.effects())
            slopes = self._slopes(found.mode, logs, factors)
        except np.linalg.LinAlgError:
            slopes = np.array(np.nan)
        if not (np.isfinite(slopes).all() and np.isfinite(found.mode.risk)):
            return 1e3 * (1 + point @ point), 2e3 * point  # which leads back to the start
        self._latest = found
        if found.mode.risk <= self._best.mode.risk:
            self._best = found
        return found.mode.risk - start.mode.risk, slopes * self._units

    def _slopes(self, mode: Mode, logs: Array, factors: list[Array]) -> Array:
        joint = mode.joint
        slopes = (
            [(mode.correction - joint.scores)[self._layers].sum(axis=1)] if self._layers else []
        )
        for step in _STEP * np.eye(len(logs)):
            ends = (self._with_logs(joint.loss, logs + sign * step) for sign in (1, -1))
            up, down = (mode.rise_to(replace(joint, loss=x, dispersion=y)) for x, y in ends)
            slopes.append(np.array([(up - down) / (2 * _STEP)]))
        each = zip(factors, mode.root_slopes(), self._lower, self._chances, strict=True)
        for factor, own, lower, chance in each:
            by_entry, sizes = np.linalg.solve(factor.T, own), factor.diagonal()
            widths = np.hypot(sizes, chance)
            along = (by_entry * np.tril(factor, -1)).sum(axis=1) * sizes / widths
            slopes.append((by_entry * widths[:, None] + np.diag(along))[lower])
        return np.concatenate(slopes)


def _lifted(root: Array, chance: Array) -> Array:
    """The root, raised wherever it is below a small part of `chance`."""
    unit = np.linalg.cholesky(chance) / 5
    vectors, values, _ = np.linalg.svd(np.linalg.solve(unit, root))
    return root if values.min() >= 1 else unit @ vectors * np.maximum(values, 1)


def _factor(entries: Array, lower: tuple[Array, ...], chance: Array) -> Array:
    matrix = np.zeros((lower[0][-1] + 1,) * 2)
    matrix[lower] = entries
    angles = np.arcsinh(1 / chance) + matrix.diagonal()
    below = np.tril(matrix, -1) * np.cosh(angles)[:, None]
    return chance[:, None] * (below + np.diag(np.sinh(angles)))
