from tests.support.desktop import _shared_rig, rig  # noqa: F401
