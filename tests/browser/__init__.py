"""A package, so that its tests can share the one browser of its conftest.py."""
