"""`Model`, with a mixin for each kind of call."""
