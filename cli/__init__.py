"""The command line and the REPL: thin wrappers over the library's methods of the same name."""
