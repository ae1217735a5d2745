"""Lifetimes, and plans that give each lifetime an offset in one arena."""
