"""`gamboost()`, `glmboost()`, `load()`, and the model that they return."""
