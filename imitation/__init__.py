"""Team controllers, the filter that recognises them in positions, and learned policies."""
