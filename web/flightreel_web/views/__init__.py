"""What the templates show, worked out from what the services return."""
