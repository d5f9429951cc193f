"""Plots take result tables or shapes and return a Matplotlib figure. They train nothing."""
