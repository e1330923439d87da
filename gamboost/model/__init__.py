"""`gamboost()`, `glmboost()`, and the fitted model: a thin front that delegates. Saving."""
