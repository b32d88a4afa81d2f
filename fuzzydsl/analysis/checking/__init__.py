"""Static analysis of a valid rule base. The entry point is `checker.check_rule_base`."""
