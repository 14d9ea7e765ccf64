"""The parts of compare.py. Each uses only those above it.

results     the samples, their file, and the statistics
jobs        running a contender, and asking it for a measurement
contenders  finding the peers, and how each is configured
suites      what is measured, and the rounds
tables      Markdown, with the targets
chart       SVG
"""
