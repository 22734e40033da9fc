import pytest

from tests.servers.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started
