"""Neuro-fuzzy GMDH: Klimenko, Stoyanova, Dli and Boyarinov, 2007. docs/gmdh.md lists the differences."""
