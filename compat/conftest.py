from tests.conftest import shared  # noqa: F401
