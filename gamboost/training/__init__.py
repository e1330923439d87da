"""From a call's arguments and data to a `Problem`, and from that to a checked fit."""
