"""Runs inside the container and observes attempts. It never judges."""
