"""What each command works out, as immutable results that never print."""
