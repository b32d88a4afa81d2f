"""The compact learner: a short list of additive rules over a few shared terms."""
