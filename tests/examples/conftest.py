from tests.support.running import workplace  # noqa: F401
