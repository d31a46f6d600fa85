"""The refusal of data that no calculation can use."""


class DataError(ValueError):
    """Arrays or numbers that cannot be used. The message says which, and why."""
