"""The public name of the client core."""

from ldp_client.core.responder import Responder as Devices

__all__ = ["Devices"]
