import pytest

pytestmark = pytest.mark.linux_only("namespaces")


def test_a_private_network_has_the_broker_at_its_real_port(private):
    code = """
        import os
        from paho.mqtt import subscribe
        print(os.environ["FAKELAN_TASMOTA_URL"])
        print(subscribe.simple("tele/+/LWT", hostname="mqtt-broker.local").payload.decode())
    """
    assert private("tasmota", code=code) == ["http://192.168.77.10:80", "Online"]
