"""The temporal memory of Hawkins and Ahmad (2016)."""
