"""From records to frames, statistics, figures and LaTeX.

It offers `frames.load`, `stats`, `comparisons`, `transcript`, `report`, `archive` and `explore`, each
imported by its own name, so that loading a frame never pays for matplotlib.
"""
