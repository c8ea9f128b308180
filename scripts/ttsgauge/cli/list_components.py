"""`ttsgauge list`: show each engine, judge and recognizer, and its missing requirements."""

import argparse
import gc

SUMMARY = "show the engines and judges, and what each still needs"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing: the command has no options."""


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.cli.inventory import describe_components

    print(describe_components())
    gc.freeze()  # Otherwise the collections at exit traverse every engine's modules and models.
