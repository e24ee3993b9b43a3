class InputError(ValueError):
    """A request that cannot be met. The message is one line that names the cause and the choices."""
