"""The learner of a tuned model: each term is shrunken as far as a prior, learned from all, says."""
