"""Runs one pipeline over many problems."""
