"""Playing a fleet's jobs under a dispatcher, and what that saves against a log. It knows no KB."""
