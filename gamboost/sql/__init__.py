"""A prediction as one SQL expression. Importing its modules needs sqlglot."""
