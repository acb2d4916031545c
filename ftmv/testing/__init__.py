"""The contract of a method, as small named checks that any author can run."""

from ftmv.testing.case import CheckError, example_data
from ftmv.testing.suite import check_method, checks_for

__all__ = ["CheckError", "check_method", "checks_for", "example_data"]
