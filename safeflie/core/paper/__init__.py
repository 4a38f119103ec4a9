"""Figures and tables fit for a paper. The viewer, reports and studies share them."""
