"""What a term becomes once it meets the data, and the parts that it is built from."""
