"""The rescue mission of Gianni and Uddin's section 6, simulated: nine buildings, a mixed team."""
