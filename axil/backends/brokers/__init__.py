"""The built-in message brokers, one file each. `endpoint` has what they share."""
