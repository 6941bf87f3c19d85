"""The part of the fence that Linux enforces, with a seccomp filter.

The supervisor imports this package on its own, to start fast. So its modules use only the standard
library, and import each other relatively.
"""
