"""The evidence of `onrecord demo`: real answers of two small models, and a simulated week of three builds."""
