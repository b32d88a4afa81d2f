"""Reverse-mode differentiation of the engine's IR, and compiled gradient descent.

The forward pass is the engine's own code. The reverse pass visits the same operations in reverse order, so
a membership function or a norm does not have to supply a derivative.
"""
