"""The default method: an additive model of small rule grids, selected by marginal likelihood (evidence)."""
