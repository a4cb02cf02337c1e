"""Imports a large package, which runs a thousand modules under very deep stacks."""
import importlib

importlib.import_module("sklearn.ensemble")
