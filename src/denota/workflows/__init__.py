"""One function for each command: read, compute, write, report."""


class CheckFailed(Exception):
    """The results are written, but fail a check that the user asked for. The command ends with exit status 3."""
