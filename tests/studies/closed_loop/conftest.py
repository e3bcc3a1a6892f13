from tests.support.replaying import data, home  # noqa: F401
