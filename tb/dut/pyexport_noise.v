// Bench only: seeded noise and pauses, the same in every simulator.
// A pause is mostly absent, often brief, and now and then long enough to back a design up.
`timescale 1ns / 1ps
`default_nettype none

module pyexport_noise (
    input  wire        clk,
    input  wire        running,
    input  wire        paced,
    input  wire [31:0] seed,
    output reg  [31:0] noise,
    output wire        pausing
);
    reg [7:0] left;

    wire [31:0] once  = noise ^ (noise << 13);
    wire [31:0] twice = once ^ (once >> 17);
    assign pausing = paced && left != 8'd0;

    always @(posedge clk) begin
        if (!running) begin
            noise <= seed | 32'd1;
            left  <= 8'd0;
        end else if (paced) begin
            noise <= twice ^ (twice << 5);
            if (left != 8'd0) left <= left - 8'd1;
            else if (noise[31:24] == 8'd0) left <= {2'b01, noise[21:16]};
            else if (noise[25:24] == 2'd1) left <= 8'd1 + {6'd0, noise[17:16]};
        end
    end
endmodule

`default_nettype wire
