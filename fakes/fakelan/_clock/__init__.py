"""Time: the real clock, the test clock, and timeouts that neither can freeze."""
