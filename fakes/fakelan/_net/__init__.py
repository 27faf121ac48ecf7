"""Sockets. A transport translates; every decision is the engine's."""
