"""Looking at a KB: what it holds, how well it predicts, and its export."""
