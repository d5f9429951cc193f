"""The localizer with nothing to tune. docs/localizer.md explains the method."""
