"""A hook that guards tool calls, with its tests."""
