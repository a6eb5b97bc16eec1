"""Derives each language's view of the operators from their declarations."""
