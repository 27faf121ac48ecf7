"""Makes a publication of what a rule or a test sends."""

from fakelan.protocol import Message, UsageError


def addressed(reply: Message, request: Message | None) -> Message | None:
    """The reply with its topic, by default the request's response topic (4.10). None if it only closes."""
    if reply.get("topic"):
        return reply
    asked = request.get("properties", {}) if request else {}
    if topic := asked.get("response_topic"):
        echoed = {name: value for name, value in asked.items() if name == "correlation_data"}
        return reply.replace(topic=topic, properties={**echoed, **reply.get("properties", {})})
    if reply.has_body:
        raise UsageError("a message on MQTT needs a topic")
    return None
