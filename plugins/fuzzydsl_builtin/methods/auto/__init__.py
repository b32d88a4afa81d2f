"""The method `auto`, which chooses among the models of `compact` and `self_organising`."""
