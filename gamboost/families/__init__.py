"""Losses and their gradients. A family validates its response, and holds no state.

`scipy.special` is reached through `scipy`, which then imports it only on first use.
"""
