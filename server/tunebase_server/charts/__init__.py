"""Figures, as Vega-Lite specs made from thinned data. Pages and `tunebase plot` draw the same ones."""
