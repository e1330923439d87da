"""Searches that find the best linear term without fitting all of them."""
