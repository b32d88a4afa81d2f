"""The extra columns of `eval --details`: best terms, degrees, contributions, rules and intervals."""
