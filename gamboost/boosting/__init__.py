"""The loop, the search for the best base-learner, and the path of steps."""
