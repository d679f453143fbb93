"""What the SQL databases have in common."""
