"""One file per base-learner. Each turns what the user wrote, and the data, into a basis."""
