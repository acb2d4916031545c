"""`ftmv methods`: the registered methods. None of them is imported."""

from argparse import Namespace

from ftmv.cli.output import print_json, print_pairs
from ftmv.registry import entries


def run(options: Namespace) -> None:
    """Print each method's name and the package that it comes from."""
    packages = {
        name: " and ".join(claim.package for claim in claims)
        for name, claims in sorted(entries().items())
    }
    if options.json:
        print_json([{"name": name, "package": package} for name, package in packages.items()])
    else:
        print_pairs(packages)
