"""What each op costs in time, arithmetic and memory."""
