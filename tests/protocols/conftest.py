import pytest


@pytest.fixture
def connect():
    """Makes MQTT clients, and closes them after the test."""
    from support.mqtt import Client

    made = []
    yield lambda *arguments, **given: (made.append(Client(*arguments, **given)), made[-1])[1]
    for client in made:
        client.close()
