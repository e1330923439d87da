"""A learner whose step moves one term towards its posterior mean, given all the others."""

from collections import deque
from collections.abc import Mapping
from functools import partial

import numpy as np

from gamboost.arrays import Array
from gamboost.learners.learner import BaseFit, Position, require_finite
from gamboost.linalg.penalties import apply
from gamboost.shrinkage.candidates import Candidates, Members
from gamboost.shrinkage.noise import Noise
from gamboost.shrinkage.prior import Prior

LEAST_DF = 0.25  # that a term must earn to enter
_SETTLED = 0.005  # the squared length, in standard errors, of an update that is not worth a step
_MANY_ROUNDS = 80
_SHARE = 0.1  # of a round's first gain, below which a term waits for the next round
_EXACT = 1e-13  # the least variance of a score, as a share of the largest square


class Shrunken:
    """It goes in rounds. Each looks at all terms, learns the prior, and ranks them by their gain.

    Its gain is 0 once no term has anywhere to go. A term among `copies` has that many, one for
    each class, of which only the differences count.
    """

    def __init__(
        self, candidates: Candidates, noise: Noise, totals: Mapping[int, Array],
        selectable: Array, copies: Mapping[int, int], prior: Prior,
    ) -> None:  # fmt: skip
        self._candidates, self._weights = candidates, noise.weights / noise.curvature
        self._noise, self._selectable, self._copies = noise, selectable, copies
        self._totals, self._prior = dict(totals), prior
        self._coordinates = np.zeros(candidates.size)  # of the totals
        self._inflation = np.ones(candidates.size)  # of each score's variance
        self._places = {  # each term's batch, and its row there
            term: (members, j)
            for members in candidates.members
            for j, term in enumerate(members.terms.tolist())
        }
        self._queue: deque[tuple[float, int]] = deque()
        # A score's variance, and the least gain that this round still takes
        self._variance, self._least, self._is_new = 1.0, 0.0, True
        self._rounds = 0  # in which it took a step
        self._spent = 0.0  # df, with those of the selection
        self._dfs = np.zeros(len(selectable))  # as of the last round
        self._in_use = np.zeros(len(selectable), bool)
        self._carriers = [term for term in candidates.with_constant if selectable[term]]
        self._last: dict[int, tuple[Array, float]] = {}  # each term's update, and its damping
        for term in self._totals:
            self._note(term)

    @property
    def dfs(self) -> Array:
        """By term, without its constant. One that is not in use has none."""
        return self._dfs * self._in_use

    @property
    def _settled(self) -> float:
        """The least gain of a step. It rises in a long run, which separated classes could make."""
        return _SETTLED * self._variance * (1 + (self._rounds / _MANY_ROUNDS) ** 4)

    def best_fit(self, u: Array) -> BaseFit:
        weighted = self._weights * u
        if not (fit := self._next(weighted)):
            self._start_round(u, weighted)
            fit = self._next(weighted)
        if fit:
            return fit
        term = next(iter(self._totals or self._places))
        return BaseFit(term, np.zeros(self._candidates[term].gram.shape[0]), np.zeros(len(u)), 0.0)

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        assert isinstance(fit.update, np.ndarray)
        if fit.gain:
            self._totals[fit.term] = self._totals.get(fit.term, 0.0) + length * fit.update
            self._last[fit.term] = fit.update, self._damping(fit.term, fit.update)
            self._note(fit.term)
            self._queue.popleft()
            self._rounds += not self._least
            self._least = max(self._least, _SHARE * fit.gain)

    def _damping(self, term: int, update: Array) -> float:
        """Halved at each turn and slowly restored, or a term would hop around a kink for ever."""
        last, damping = self._last.get(term, (update, 1.0))
        turns = update @ apply(self._candidates[term].gram, last) < 0
        return damping / 2 if turns else min(1.2 * damping, 1.0)

    def _note(self, term: int) -> None:
        (members, j), own = self._places[term], self._candidates[term]
        self._coordinates[members.places[j]] = own.coordinates(self._totals[term])[own.constants :]
        self._in_use[term] = True

    def _start_round(self, u: Array, weighted: Array) -> None:
        z = self._candidates.scores(weighted) + self._coordinates
        require_finite(largest := float(np.abs(z).max(initial=0)) ** 2)
        each, self._inflation = self._candidates.members, self._noise.inflation(u, self._candidates)
        squares = z**2 / self._inflation
        for _ in range(2 if self._is_new else 1):  # a new learner does not know the df yet
            variance = self._noise.variance(u, self._spent)
            self._variance = max(variance, _EXACT * largest, 1e-300)
            found = [x.batch.likelihoods(squares[x.places] / self._variance) for x in each]
            informative = [own for own, x in zip(found, each, strict=True) if x.places.size]
            self._prior.learn(informative, 10 if self._is_new else 3)
            by_batch, spent = zip(*map(partial(self._gains, z), each, found), strict=True)
            self._spent = sum(spent)
        gains = np.concatenate(by_batch)
        terms = np.concatenate([members.terms for members in each])
        order = np.flatnonzero(gains > self._settled)
        order = order[np.argsort(-gains[order], kind="stable")]
        self._queue = deque(zip(gains[order].tolist(), terms[order].tolist(), strict=True))
        # Some term must move the constant: if possible, one that is in use.
        if carriers := [x for x in self._carriers if self._in_use[x]] or self._carriers:
            self._queue.append((0.0, carriers[0]))
        self._least, self._is_new = 0.0, False

    def _gains(self, z: Array, members: Members, likelihoods: Array) -> tuple[Array, float]:
        """Those of a batch's terms, without constants and constraints, and the df spent."""
        batch, terms, places = members
        shrinkage = batch.shrinkage(posterior := self._prior.posterior(likelihoods))
        self._dfs[terms] = shrinkage.sum(axis=1)
        gains = ((shrinkage * z[places] - self._coordinates[places]) ** 2).sum(axis=1)
        in_use = self._in_use[terms]
        may_enter = self._selectable[terms] & (self._dfs[terms] >= LEAST_DF)
        squares = z[places] ** 2 / (self._inflation[places] * self._variance)
        doubt = batch.doubt(posterior, shrinkage, squares * in_use[:, None])
        return gains * (in_use | may_enter), float(self._dfs[terms] @ in_use) + doubt

    def _next(self, weighted: Array) -> BaseFit | None:
        """The fit of the first term in this round's queue that still gains something."""
        while self._queue and self._queue[0][0] >= self._least:
            if fit := self._fit(self._queue[0][1], weighted):
                return fit
            self._queue.popleft()
        return None

    def _fit(self, term: int, weighted: Array) -> BaseFit | None:
        own, (members, j) = self._candidates[term], self._places[term]
        scores, total = own.scores(weighted), self._totals.get(term, np.zeros(own.gram.shape[0]))
        z = scores + own.coordinates(total)
        batch, row = members.batch, slice(j, j + 1)
        variances = self._variance * self._inflation[members.places[row]]
        likelihoods = batch.likelihoods(z[own.constants :] ** 2 / variances, row)
        (shrinkage,) = batch.shrinkage(self._prior.posterior(likelihoods), row)
        if not self._in_use[term] and shrinkage.sum() < LEAST_DF:
            shrinkage = 0 * shrinkage
        update = own.shrunken(z, shrinkage) - total
        if copies := self._copies.get(term):
            update -= np.tile(update.reshape(copies, -1).mean(axis=0), copies)
        update *= self._damping(term, update)
        gain = float(update @ apply(own.gram, update))
        if gain <= self._settled:
            return None
        follows_risk = scores @ own.coordinates(update) > gain / 2
        return BaseFit(term, update, own.design.dot(update), gain, True, bool(follows_risk))
