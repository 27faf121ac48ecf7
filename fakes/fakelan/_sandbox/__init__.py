"""A private network of devices for a command, in Linux namespaces."""
