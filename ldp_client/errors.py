"""The errors that an application catches."""

from ldp_common.errors import BudgetError, InputError, LdpError, MalformedError

__all__ = ["BudgetError", "InputError", "LdpError", "MalformedError"]
