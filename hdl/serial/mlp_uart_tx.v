// UART transmitter: 8 data bits, no parity, 1 stop bit. Takes a byte when valid and ready are both high.
`timescale 1ns / 1ps
`default_nettype none

module mlp_uart_tx #(
    parameter integer CLOCKS_PER_BIT = 12
) (
    input  wire       clk,
    input  wire       rst_n,
    input  wire       valid,
    output wire       ready,
    input  wire [7:0] data,
    output reg        tx
);
    localparam integer TIMER_W = $clog2(CLOCKS_PER_BIT);
    localparam integer WHOLE   = CLOCKS_PER_BIT - 1;

    reg [7:0]         shifter;
    reg [3:0]         bits_left;
    reg [TIMER_W-1:0] timer;

    assign ready = bits_left == 4'd0;

    always @(posedge clk) begin
        timer <= timer - 1'b1;
        if (ready) begin
            timer <= WHOLE[TIMER_W-1:0];
            if (valid) {bits_left, shifter, tx} <= {4'd10, data, 1'b0};
        end else if (timer == 0) begin
            timer         <= WHOLE[TIMER_W-1:0];
            bits_left     <= bits_left - 4'd1;
            {shifter, tx} <= {1'b1, shifter};
        end

        if (!rst_n) {bits_left, tx} <= {4'd0, 1'b1};
    end
endmodule

`default_nettype wire
