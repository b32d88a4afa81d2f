"""The method `singleton`: a full grid of rules with constant consequents."""
