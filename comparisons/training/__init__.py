"""Training programs as Paddle's own `minimize` writes them, which skiff runs as they are."""
