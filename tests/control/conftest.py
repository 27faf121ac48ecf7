from support.control_fixtures import api, plug_folder, served, shared_server  # noqa: F401
