from tests.support.replaying import home, recording  # noqa: F401
