"""Importers. Each collects its file's content in an `ImportedSystem`, which builds the rule base."""
