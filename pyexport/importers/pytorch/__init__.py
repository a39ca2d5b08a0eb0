"""PyTorch's state dicts, safetensors files and live modules."""
