"""The `gpuforest` command. docs/command-line.md is its manual."""

from gpuforest.cli.running import main

__all__ = ["main"]
