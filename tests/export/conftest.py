import databases
import pytest


@pytest.fixture(scope="session", params=["duckdb", "sqlite", "postgresql"])
def database(request):
    with databases.connect(request.param) as own:
        yield own
