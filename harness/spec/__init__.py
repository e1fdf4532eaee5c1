"""What the user asked for: matrix.yaml and case.yaml as frozen values."""
