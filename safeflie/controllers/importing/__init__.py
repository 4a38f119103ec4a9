"""Policies from elsewhere: torch, Stable-Baselines3 and ONNX weights, turned into policy files."""
