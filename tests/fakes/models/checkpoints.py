"""Write checkpoints from tensor shapes, so that a test's parameters need no torch."""


def write_checkpoint(path, shapes):
    """Save `shapes`, a nested dict, with a tensor of ones in place of each shape tuple."""
    import torch
    from safetensors.torch import save_file

    def create_tensors(node):
        if isinstance(node, tuple):
            return torch.ones(node)
        return {key: create_tensors(child) for key, child in node.items()}

    save_tensors = save_file if path.suffix == ".safetensors" else torch.save
    save_tensors(create_tensors(shapes), path)
