"""What runs in the uploader's process."""
