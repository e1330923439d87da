"""For base-learners and families of your own."""

from gamboost.families.base import family
from gamboost.families.lss.base import LSSFamily
from gamboost.learners.own import Columns
from gamboost.learners.term import Term, learner

__all__ = ["Columns", "LSSFamily", "Term", "family", "learner"]
