"""crewlog reads what a team of robots has done and answers who should do what next."""
