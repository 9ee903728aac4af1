"""What a plug-in method returns."""

from ldp_server.engine.release import Guarantee, Release

__all__ = ["Guarantee", "Release"]
