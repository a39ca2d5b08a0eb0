"""cocotb suites that drive ``mlp_core``'s own ports with cocotbext-axi."""
