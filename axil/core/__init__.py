"""What every engine and messaging build on: protocols, views, the caller and shared mechanisms."""
