"""One-off questions about a script: try, bisect and blame."""
