"""Lowering of the model to the IR. The entry point is `variables.RuleBaseLowering`."""
