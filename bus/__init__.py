"""Subjects, messages, connecting, provisioning and the consume loop."""
