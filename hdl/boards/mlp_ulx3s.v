// The core on a ULX3S with an ECP5-85F, over the board's USB serial port. The defaults are the default core.
`timescale 1ns / 1ps
`default_nettype none

module mlp_ulx3s #(
    parameter integer BAUD         = 1000000,
    parameter integer LANES        = 32,
    parameter integer WEIGHT_W     = 8,
    parameter integer ACT_W        = 8,
    parameter integer ACC_W        = 32,
    parameter integer MAX_LAYERS   = 16,
    parameter integer MAX_WIDTH    = 1024,
    parameter integer MAX_NEURONS  = 2048,
    parameter integer WEIGHT_DEPTH = 13312,
    parameter integer TABLES       = 4
) (
    input  wire clk,    // 25 MHz
    input  wire rx,
    output wire tx
);
    // The PLL compares at 25 / 5 MHz, so its output is 5 MHz * MULTIPLIER. Its oscillator runs 7 times as
    // fast, and must stay between 400 and 800 MHz.
    localparam integer MULTIPLIER = 16;
    localparam integer CLOCK_HZ   = 5000000 * MULTIPLIER;

    wire core_clk, locked;

    // The loop filter is as Project Trellis's ecppll sets it.
    (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
    EHXPLLL #(
        .CLKI_DIV(5), .CLKFB_DIV(MULTIPLIER), .CLKOP_DIV(7), .CLKOP_CPHASE(3), .CLKOP_ENABLE("ENABLED"),
        .FEEDBK_PATH("CLKOP")
    ) u_pll (
        .CLKI(clk), .CLKFB(core_clk), .CLKOP(core_clk), .LOCK(locked), .RST(1'b0), .STDBY(1'b0)
    );

    mlp_serial_core #(
        .CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD),
        .LANES(LANES), .WEIGHT_W(WEIGHT_W), .ACT_W(ACT_W), .ACC_W(ACC_W), .MAX_LAYERS(MAX_LAYERS),
        .MAX_WIDTH(MAX_WIDTH), .MAX_NEURONS(MAX_NEURONS), .WEIGHT_DEPTH(WEIGHT_DEPTH), .TABLES(TABLES)
    ) u_serial_core (
        .clk(core_clk), .clock_stable(locked), .rx(rx), .tx(tx)
    );
endmodule

`default_nettype wire
