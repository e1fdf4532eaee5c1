"""What isolates a run: Docker, or bubblewrap."""
