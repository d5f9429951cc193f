"""Experiments take a survey and settings, and return tidy tables. They draw nothing."""
