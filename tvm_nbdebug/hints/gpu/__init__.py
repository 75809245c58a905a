"""GPU kernels: thread binding, drivers, and the device's limits."""
