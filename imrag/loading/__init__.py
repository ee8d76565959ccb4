"""Builds components from a config or a saved run. Only `compose` knows Hydra."""
