"""The stated limits, in one place. `docs/limits.md` lists them for users."""

KIB = 1024
MIB = 1024 * KIB

HEAD_BYTES = 64 * KIB  # an HTTP request line with its headers
BODY_BYTES = 128 * MIB  # an HTTP request body, packed or unpacked
FRAME_BYTES = 16 * MIB  # a WebSocket message or a TCP frame
DATAGRAM_BYTES = 65_507
FILE_BYTES = 1024 * MIB  # a file in a device folder
FOLDER_FILES = 1_000_000
NESTING = 100  # levels in a device file, a state document or a JSON message
YAML_ALIAS_NODES = 100_000  # values that a file's aliases may add
YAML_ALIAS_TEXT = 16 * MIB  # characters that they may add
TEMPLATE_FUEL = 1_000_000  # instructions in one rendering
TEMPLATE_VALUES = 1_000_000  # in a template's result, and in all that it gives names to
TEMPLATE_REPEATS = 100_000  # values in a list that is made with *
TEMPLATE_PADDING = 100  # the indent of tojson, and the like
UNSENT_BYTES = 16 * MIB  # pushes that wait for one client before it is dropped
PENDING_REPLIES = 10_000  # delayed or held replies on one socket
PENDING_BYTES = 64 * MIB  # of those replies, on one connection
SUBSCRIBERS = 1_000  # UDP addresses and callback URLs of one device
JOURNAL_ENTRIES = 10_000
JOURNAL_BYTES = 64 * MIB
DEVICES = 10_000  # that one server starts from a source, or holds when the control API adds one
CONTROL_BYTES = 16 * MIB  # the body of a request to the control API
