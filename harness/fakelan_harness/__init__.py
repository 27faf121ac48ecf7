"""The plugin base classes and the test host."""
