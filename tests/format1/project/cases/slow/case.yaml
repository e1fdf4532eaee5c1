run: sleep 600
timeout: 0.5
expect: hang
