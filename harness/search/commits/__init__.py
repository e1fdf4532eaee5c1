"""Searching a repository for the commit that brings a crash, or fixes it."""
