"""Learning across sites and teachers, with no log or demonstration leaving its site."""
