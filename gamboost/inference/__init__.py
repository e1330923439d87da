"""What can be said about a fitted model. Each question has a small result type."""
