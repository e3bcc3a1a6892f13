"""When steps run: the daemon on the wall clock, simulations on a simulated one."""
