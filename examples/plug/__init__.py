"""A plugin for a metering smart plug, with tests against a fake one."""
