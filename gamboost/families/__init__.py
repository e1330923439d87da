"""A family owns its mathematics: loss, gradient, information, link, distribution and support.

`scipy.special` is reached through `scipy`, which then imports it only on first use.
"""
