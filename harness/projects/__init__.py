"""Whole projects: starting one, splitting its run into jobs, and exporting a cell."""
