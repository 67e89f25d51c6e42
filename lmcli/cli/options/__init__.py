"""The options that commands share. Each decorator hands its command one object in place of many values."""
