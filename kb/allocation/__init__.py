"""Who should do what: the chance of success, eligibility, joint assignment and silence."""
