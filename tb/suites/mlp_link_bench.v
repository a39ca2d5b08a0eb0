// The UART and the bridge with no core behind them, so that a test can play one that refuses, stalls or hangs.
`timescale 1ns / 1ps
`default_nettype none

module mlp_link_bench #(
    parameter integer ACT_W          = 16,
    parameter integer CLOCKS_PER_BIT = 6
) (
    input  wire        clk, rst_n, rx,
    output wire        tx,
    output wire [7:0]  address,
    output wire [31:0] word,
    output wire        last, awvalid, wvalid, arvalid, rready, image_valid, sample_valid, result_ready, trace_ready,
    input  wire        awready, wready, bvalid, arready, rvalid, image_ready, sample_ready, result_valid, trace_valid,
    input  wire [1:0]  bresp, rresp,
    input  wire [31:0] rdata,
    input  wire [16:0] result_beat,
    input  wire [96:0] trace_beat
);
    wire       rx_valid, tx_valid, tx_ready;
    wire [7:0] rx_data, tx_data;

    mlp_uart_rx #(.CLOCKS_PER_BIT(CLOCKS_PER_BIT)) u_rx (clk, rst_n, rx, rx_valid, rx_data);
    mlp_uart_tx #(.CLOCKS_PER_BIT(CLOCKS_PER_BIT)) u_tx (clk, rst_n, tx_valid, tx_ready, tx_data, tx);
    mlp_bridge #(.ACT_W(ACT_W)) u_bridge (
        clk, rst_n, rx_valid, rx_data, tx_valid, tx_ready, tx_data, address, word, last,
        awvalid, awready, wvalid, wready, bresp, bvalid, arvalid, arready, rdata, rresp, rvalid, rready,
        image_valid, image_ready, sample_valid, sample_ready,
        result_beat, result_valid, result_ready, trace_beat, trace_valid, trace_ready
    );
endmodule

`default_nettype wire
