from tests.support.audit import home, lines, made  # noqa: F401
