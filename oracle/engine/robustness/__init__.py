"""Attacking a model group by group, and hardening it."""
