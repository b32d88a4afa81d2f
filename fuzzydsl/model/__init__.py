"""The typed, immutable syntax tree of a rule file, independent of parsing, files and printing."""
