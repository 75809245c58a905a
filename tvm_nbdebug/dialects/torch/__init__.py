"""Programs from `torch.export`: read, run, cut, repair and write them."""
