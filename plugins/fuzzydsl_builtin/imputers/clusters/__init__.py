"""The default imputer: an ensemble of first-order Sugeno rule bases on fuzzy clusters."""
