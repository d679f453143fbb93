"""`connect`, and the `Runtime` that it gives."""
