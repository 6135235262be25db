"""What `scripts/peers --gpu` runs. Only `worker` and what it imports need PyTorch and embcache."""
