"""The error for a mistake that the caller can put right."""


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause, and the command lines print it alone."""
