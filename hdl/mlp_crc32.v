// Running CRC-32 (as zlib's) of little-endian words.
// Latency: 1 cycle. Never stalls. A word marked first starts a new sum.
`timescale 1ns / 1ps
`default_nettype none

module mlp_crc32 (
    input  wire        clk,
    input  wire        valid,
    input  wire        first,
    input  wire [31:0] word,
    output wire [31:0] crc
);
    localparam [31:0] POLYNOMIAL = 32'hEDB88320;

    function [31:0] divide(input [31:0] dividend);
        integer step;
        begin
            divide = dividend;
            for (step = 0; step < 32; step = step + 1)
                divide = divide[0] ? (divide >> 1) ^ POLYNOMIAL : divide >> 1;
        end
    endfunction

    reg [31:0] remainder;
    assign crc = ~remainder;

    always @(posedge clk) begin
        if (valid) remainder <= divide(word ^ (first ? 32'hFFFFFFFF : remainder));
    end
endmodule

`default_nettype wire
