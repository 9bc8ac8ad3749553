"""The errors that evohtm raises on purpose."""


class InputError(ValueError):
    """Something that the user gave is wrong. The message names it and the remedy."""


class RunError(RuntimeError):
    """The work could not go on. Whatever was stored is kept."""
