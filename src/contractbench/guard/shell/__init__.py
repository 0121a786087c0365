"""Putting values into shell commands as data."""
