"""The errors that users see. A message gives the cause and never a private contact."""


class LdpError(Exception):
    """A failure that a command reports in one line, without a traceback."""


class InputError(LdpError, ValueError):
    """A file, option or argument cannot be used."""


class MalformedError(LdpError):
    """The other side sent a message that breaks the wire format."""


class BudgetError(LdpError):
    """A question would cost more privacy than is allowed."""
