"""`replay`: a past period under crewlog's dispatch, beside the logged one."""
