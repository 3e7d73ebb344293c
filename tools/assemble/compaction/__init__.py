"""What stands for the messages that no longer fit: the pins and the note."""
