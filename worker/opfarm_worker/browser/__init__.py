"""What backends in a browser share with the server of guests, and with repro and probe pages."""
