class RunFailed(RuntimeError):
    """A run that started and could not finish. Its folder holds the failure's record."""
