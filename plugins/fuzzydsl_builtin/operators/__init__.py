"""Membership functions, norms, hedges, defuzzifiers, formula functions and error criteria."""
