"""The refusal of a user's file or option."""


class InputError(ValueError):
    """Input refused before anything moved. The message names the file and field, and what to do."""
