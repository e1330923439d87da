"""A fitted model as plain data: its terms, its path of steps, and the estimate at each step."""
