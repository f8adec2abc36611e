"""Looking at a KB: what it holds, how well it predicts, its review and its report."""
