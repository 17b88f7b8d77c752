"""Talks to a server, or to a database that this process serves."""
