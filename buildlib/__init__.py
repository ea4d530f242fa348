"""What setup.py builds the extension from. It is not installed."""
