"""The ask/tell loop, the objective protocol, and the parameter space with its constraints."""
