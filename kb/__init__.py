"""The knowledge base: what it stores, how it reads files, and the questions it answers."""
