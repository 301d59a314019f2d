"""What makes any value or text safe to write."""
