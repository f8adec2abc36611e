"""Readers: functions from the files that teams have to plain data."""
