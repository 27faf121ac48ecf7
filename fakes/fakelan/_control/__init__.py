"""The control API and the dashboard: the Python API for those outside the process."""
