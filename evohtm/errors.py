"""The errors that evohtm raises on purpose."""


class InputError(ValueError):
    """Something that the user gave is wrong. The message names it and the remedy.

    >>> import evohtm
    >>> evohtm.run("quik")
    Traceback (most recent call last):
    evohtm.errors.InputError: unknown space 'quik'; did you mean 'quick'?
    """


class RunError(RuntimeError):
    """The work could not go on. Whatever was stored is kept.

    >>> import evohtm
    >>> evohtm.Optimizer("quick").best
    Traceback (most recent call last):
    evohtm.errors.RunError: no trial has a result yet
    """
