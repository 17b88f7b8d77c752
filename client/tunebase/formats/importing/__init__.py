"""Sends what a reader yields to the server, without storing any result twice."""
