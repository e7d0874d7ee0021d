"""Signal processing and network layers in torch that any task can use."""
