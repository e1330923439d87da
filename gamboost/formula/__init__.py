"""From text to a tree, and from the tree to term specifications. Nothing here reaches `eval`."""
