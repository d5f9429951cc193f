"""Readers for the scan files and floor plans that people have."""
