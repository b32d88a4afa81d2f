"""ANFIS: first-order Sugeno rules, with their terms trained by Levenberg-Marquardt."""
