"""Avaport: one avatar, any world. Scripts use `api`; Blender calls `register` and `unregister`."""

__version__ = "0.1.0"


def register() -> None:
    from .ui import registration  # not at the top, so that the package loads without Blender

    registration.register()


def unregister() -> None:
    from .ui import registration

    registration.unregister()
