"""Folds, cross-validation, metrics and significance tests."""
