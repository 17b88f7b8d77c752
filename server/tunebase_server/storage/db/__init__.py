"""Connections, the schema, and the forms in which values are stored."""
