"""From a crash to its cause: reducing, explaining, and the triage that joins them to the searches."""
