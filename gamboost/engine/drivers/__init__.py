"""Drivers that take many steps in one compiled call."""
