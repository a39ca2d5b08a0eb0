"""The Verilog and C++ that drive a design of the user's."""
