"""A model's prediction for use outside Python."""

from importlib.util import find_spec

from gamboost.errors import flag, one_of
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core


class Exporting(Core):
    @numerics()
    def to_sql(
        self,
        dialect: str = "duckdb",
        *,
        type: str = "link",
        parameter: str | float | None = None,
        offset: str | None = None,
        unseen: str | None = None,
        random: bool = True,
    ) -> str:
        """What `predict` computes, as one SQL expression in the data's columns.

        It is NULL in a row for which `predict` gives NaN or an error. A part that SQL cannot
        compute, such as a function of your own, is refused by name. This needs the extra `sql`.

        Parameters
        ----------
        dialect
            "duckdb", "sqlite" or "postgres".
        type
            "link", "response" or "class".
        parameter
            Where `predict` gives a column for each parameter, quantile or class: which of them.
        offset
            The name of a column that replaces the model's offset.
        unseen, random
            As in `predict`.

        Examples
        --------
        >>> import duckdb
        >>> rows = duckdb.from_df(bodyfat.head(2)).select(model.to_sql("duckdb")).fetchall()
        >>> np.allclose(np.ravel(rows), model.predict(bodyfat.head(2)))
        True
        """
        one_of("type", type, ["link", "response", "class"])
        if not isinstance(offset, str | None):
            raise ValueError("In SQL, offset must be the name of a column.")
        if find_spec("sqlglot") is None:
            raise ImportError(
                'to_sql() needs sqlglot. Install the extra: pip install "gamboost[sql]".'
            )
        from gamboost.sql.prediction import prediction_sql

        fit = self._fit if flag("random", random) else self._fit.without_random_effects()
        return prediction_sql(fit, self._average_effects(unseen), dialect, type, parameter, offset)
