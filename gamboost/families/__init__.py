"""Losses and their gradients. A family validates its response, and holds no state."""
