"""The comparison with other programs, run by `make peers`."""
