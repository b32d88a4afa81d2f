"""Learning a rule base from a table. The module `problem` defines the input and the result of a method."""
