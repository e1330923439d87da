"""The penalised refit of a model's terms, from which all intervals and tests come."""
