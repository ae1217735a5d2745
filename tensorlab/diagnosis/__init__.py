"""Explaining why a dump differs from its reference."""
