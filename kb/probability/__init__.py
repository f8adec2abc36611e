"""The probability of a goal: its grounding, the weights of its facts, and the answers."""
