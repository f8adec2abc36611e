"""From a goal's proofs to a plan with fallbacks."""
