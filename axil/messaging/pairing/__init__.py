"""Pairs a step's commands with their repeats, undos and refusals, in whatever order they come."""
