"""The functions that fit or load a model. Each checks its arguments, and hands the work on."""
